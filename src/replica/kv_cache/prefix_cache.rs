//! Cached KV as runs of blocks, with reference counts and least-recently-used eviction.
//!
//! A block belongs to the segment that its last token lies in. Idle blocks count as free, and are evicted only when
//! [`PrefixCache::trim`] is told how many the pool still has room for.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::workload::Segment;

/// A request's segments: those that it may share, then perhaps one of its own that runs to its end.
#[derive(Debug, Clone, Copy)]
pub(super) struct Path<'a> {
    pub shared: &'a [Segment],
    pub own: Option<u64>,
}

/// The blocks `start..end` of a request, which belong to one segment.
#[derive(Debug, Clone, Copy)]
struct SegmentBlocks {
    key: u64,
    start: u32,
    end: u32,
}

impl Path<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.own.is_none()
    }

    fn get(&self, index: u32, block_size: u32) -> Option<SegmentBlocks> {
        let index = index as usize;
        let segment = match self.shared.get(index) {
            Some(&segment) => segment,
            None if index == self.shared.len() => Segment { key: self.own?, end: u32::MAX },
            None => return None,
        };
        let start = if index == 0 { 0 } else { self.shared[index - 1].end / block_size };
        Some(SegmentBlocks { key: segment.key, start, end: segment.end / block_size })
    }
}

/// The part of a request's KV that lives in the cache.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Hold {
    num_segments: u32,
    num_blocks: u32,
}

/// The leading blocks of a request that are cached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Match {
    pub num_blocks: u32,
    /// Those of them that other requests hold, which therefore cost no room.
    pub num_pinned: u32,
}

/// The cached blocks of one segment.
#[derive(Debug, Clone, Copy, Default)]
struct Run {
    num_blocks: u32,
    ref_count: u32,
    /// Its key in the eviction order, while it is idle.
    freed_at: u64,
}

#[derive(Debug, Clone, Copy)]
enum Idle {
    Run {
        key: u64,
    },
    /// Text that no request will ask for again. It still pushes older entries out.
    Unique {
        num_blocks: i64,
    },
}

#[derive(Debug, Clone)]
pub(super) struct PrefixCache {
    block_size: u32,
    runs: FxHashMap<u64, Run>,
    eviction_order: BTreeMap<u64, Idle>,
    clock: u64,
    /// Blocks that some request holds, each counted once.
    num_pinned: i64,
    num_saved: i64,
    num_idle: i64,
}

impl PrefixCache {
    pub(super) fn new(block_size: u32) -> Self {
        Self {
            block_size,
            runs: FxHashMap::default(),
            eviction_order: BTreeMap::new(),
            clock: 0,
            num_pinned: 0,
            num_saved: 0,
            num_idle: 0,
        }
    }

    /// How many more blocks requests hold than are stored for them.
    pub(super) fn num_saved(&self) -> i64 {
        self.num_saved
    }

    /// Blocks that no request holds.
    pub(super) fn num_idle(&self) -> i64 {
        self.num_idle
    }

    /// Finds up to `max_blocks` leading blocks. It changes nothing.
    pub(super) fn look_up(&self, path: Path<'_>, max_blocks: u32) -> Match {
        let mut found = Match::default();
        for SegmentBlocks { key, start, end } in (0..).map_while(|index| path.get(index, self.block_size)) {
            let run = self.runs.get(&key).copied().unwrap_or_default();
            let num_blocks = run.num_blocks.min(end.min(max_blocks) - start);
            found.num_blocks += num_blocks;
            if run.ref_count > 0 {
                found.num_pinned += num_blocks;
            }
            if start + num_blocks < end {
                break;
            }
        }
        found
    }

    /// Enters and pins a request's first `num_blocks` blocks. Those that are there already are stored once.
    pub(super) fn hold(&mut self, path: Path<'_>, hold: &mut Hold, num_blocks: u32) {
        let num_held_before = hold.num_blocks;
        let mut index = hold.num_segments.saturating_sub(1);
        while let Some(segment) = path.get(index, self.block_size)
            && segment.start < num_blocks
        {
            let run = self.runs.entry(segment.key).or_default();
            if index == hold.num_segments {
                hold.num_segments += 1;
                run.ref_count += 1;
                if run.ref_count == 1 && self.eviction_order.remove(&run.freed_at).is_some() {
                    self.num_idle -= i64::from(std::mem::take(&mut run.num_blocks));
                }
            }
            let end = segment.end.min(num_blocks);
            let num_added = (end - segment.start).saturating_sub(run.num_blocks);
            hold.num_blocks = hold.num_blocks.max(end);
            run.num_blocks += num_added;
            self.num_pinned += i64::from(num_added);
            self.num_saved -= i64::from(num_added);
            index += 1;
        }
        self.num_saved += i64::from(hold.num_blocks - num_held_before);
    }

    /// Lets go of a request that had `num_blocks` in all. It goes tail first, so that prefixes outlive suffixes.
    pub(super) fn release(&mut self, path: Path<'_>, hold: Hold, num_blocks: u32) {
        self.num_saved -= i64::from(hold.num_blocks);
        if num_blocks > hold.num_blocks {
            self.release_unique((num_blocks - hold.num_blocks).into());
        }
        for index in (0..hold.num_segments).rev() {
            let Some(SegmentBlocks { key, .. }) = path.get(index, self.block_size) else { continue };
            let run = self.runs.get_mut(&key).expect("a held run is not evicted");
            run.ref_count -= 1;
            if run.ref_count > 0 {
                continue;
            }
            self.num_pinned -= i64::from(run.num_blocks);
            self.num_saved += i64::from(run.num_blocks);
            self.num_idle += i64::from(run.num_blocks);
            if run.num_blocks == 0 {
                self.runs.remove(&key);
            } else {
                self.clock += 1;
                run.freed_at = self.clock;
                self.eviction_order.insert(self.clock, Idle::Run { key });
            }
        }
    }

    fn release_unique(&mut self, num_freed: i64) {
        // Unique blocks that are older than every run are as good as free.
        let Some(mut newest) = self.eviction_order.last_entry() else { return };
        self.num_idle += num_freed;
        if let Idle::Unique { num_blocks } = newest.get_mut() {
            *num_blocks += num_freed;
        } else {
            self.clock += 1;
            self.eviction_order.insert(self.clock, Idle::Unique { num_blocks: num_freed });
        }
    }

    /// Evicts the longest-idle blocks until at most `max_idle` are left.
    pub(super) fn trim(&mut self, max_idle: i64) {
        while let Some(oldest) = self.eviction_order.first_entry() {
            match *oldest.get() {
                Idle::Unique { num_blocks } => self.num_idle -= num_blocks,
                Idle::Run { .. } if self.num_idle <= max_idle => break,
                Idle::Run { key } => {
                    let run = self.runs.get_mut(&key).expect("an idle run is in the map");
                    let num_evicted = (self.num_idle - max_idle).min(run.num_blocks.into());
                    run.num_blocks -= num_evicted as u32;
                    self.num_idle -= num_evicted;
                    if run.num_blocks > 0 {
                        break;
                    }
                    self.runs.remove(&key);
                }
            }
            oldest.remove();
        }
    }

    /// Panics unless the counts agree with the runs, and the references with what requests hold.
    pub(super) fn audit(&self, holds: impl Iterator<Item = Hold> + Clone) {
        let (mut num_pinned, mut num_idle, mut num_references) = (0, 0, 0);
        for run in self.runs.values() {
            num_references += run.ref_count;
            if run.ref_count > 0 {
                num_pinned += i64::from(run.num_blocks);
            } else {
                num_idle += i64::from(run.num_blocks);
            }
        }
        for entry in self.eviction_order.values() {
            if let Idle::Unique { num_blocks } = entry {
                num_idle += num_blocks;
            }
        }
        assert_eq!((self.num_pinned, self.num_idle), (num_pinned, num_idle), "cached blocks");
        let num_held: i64 = holds.clone().map(|hold| i64::from(hold.num_blocks)).sum();
        assert_eq!(self.num_saved, num_held - num_pinned, "shared blocks");
        assert_eq!(num_references, holds.map(|hold| hold.num_segments).sum::<u32>(), "references");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With blocks of 10 tokens, the system prompt has blocks 0 and 1, and each turn 2 to 4.
    const SYSTEM: Segment = Segment { key: 1, end: 25 };
    const ONE_CHAT: Path<'_> = Path { shared: &[SYSTEM, Segment { key: 2, end: 50 }], own: None };
    const OTHER_CHAT: Path<'_> = Path { shared: &[SYSTEM, Segment { key: 3, end: 50 }], own: None };

    fn hold(cache: &mut PrefixCache, path: Path<'_>) -> Hold {
        let mut hold = Hold::default();
        cache.hold(path, &mut hold, 5);
        hold
    }

    #[test]
    fn a_shared_prefix_is_stored_once_and_pinned_until_its_last_holder_leaves() {
        let mut cache = PrefixCache::new(10);
        let one = hold(&mut cache, ONE_CHAT);
        assert_eq!(cache.look_up(OTHER_CHAT, 5), Match { num_blocks: 2, num_pinned: 2 });
        let other = hold(&mut cache, OTHER_CHAT);
        assert_eq!([cache.num_pinned, cache.num_saved()], [2 + 3 + 3, 2]);

        cache.release(ONE_CHAT, one, 5);
        assert_eq!(cache.look_up(ONE_CHAT, 4), Match { num_blocks: 4, num_pinned: 2 });
        assert_eq!([cache.num_pinned, cache.num_idle()], [5, 3]);
        cache.audit([other].into_iter());
    }

    #[test]
    fn eviction_takes_the_oldest_tail_first_and_the_prefix_last() {
        let mut cache = PrefixCache::new(10);
        for path in [ONE_CHAT, OTHER_CHAT] {
            let held = hold(&mut cache, path);
            cache.release(path, held, 5);
        }
        let mut left_after_trim = |max_idle| {
            cache.trim(max_idle);
            [ONE_CHAT, OTHER_CHAT].map(|path| cache.look_up(path, 5).num_blocks)
        };
        assert_eq!([8, 7, 4, 1].map(&mut left_after_trim), [[5, 5], [4, 5], [2, 4], [1, 1]]);
    }

    #[test]
    fn text_that_nobody_shares_pushes_older_text_out() {
        let mut cache = PrefixCache::new(10);
        let held = hold(&mut cache, ONE_CHAT);
        cache.release(ONE_CHAT, held, 5);
        cache.release(Path { shared: &[], own: None }, Hold::default(), 4);
        cache.trim(6);
        assert_eq!(cache.look_up(ONE_CHAT, 5).num_blocks, 6 - 4);
    }
}
