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

impl Path<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.own.is_none()
    }

    /// A segment's key, its first block and the block after its last.
    fn get(&self, index: usize, block_size: u32) -> Option<(u64, u32, u32)> {
        let own = || self.own.filter(|_| index == self.shared.len()).map(|key| Segment { key, end: u32::MAX });
        let Segment { key, end } = self.shared.get(index).copied().or_else(own)?;
        Some((key, index.checked_sub(1).map_or(0, |before| self.shared[before].end / block_size), end / block_size))
    }
}

/// The part of a request's KV that lives in the cache.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Hold {
    segments: u32,
    pub blocks: u32,
}

/// The leading blocks of a request that are cached.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Hit {
    pub blocks: u32,
    /// Those of them that other requests hold, which therefore cost no room.
    pub pinned: u32,
}

#[derive(Debug, Clone, Copy, Default)]
struct Run {
    blocks: u32,
    references: u32,
    /// Its key in the eviction order, while it is idle.
    freed: u64,
}

#[derive(Debug, Clone, Copy)]
enum Idle {
    Run(u64),
    /// Blocks of text that no request will ask for again. They still push older entries out.
    Unique(i64),
}

#[derive(Debug, Clone)]
pub(super) struct PrefixCache {
    block_size: u32,
    runs: FxHashMap<u64, Run>,
    order: BTreeMap<u64, Idle>,
    clock: u64,
    /// Blocks that some request holds.
    pub pinned: i64,
    /// Blocks that none does.
    pub idle: i64,
}

impl PrefixCache {
    pub(super) fn new(block_size: u32) -> Self {
        Self { block_size, runs: FxHashMap::default(), order: BTreeMap::new(), clock: 0, pinned: 0, idle: 0 }
    }

    /// Finds up to `most` leading blocks. It changes nothing.
    pub(super) fn look_up(&self, path: Path<'_>, most: u32) -> Hit {
        let mut hit = Hit::default();
        for (key, start, end) in (0..).map_while(|index| path.get(index, self.block_size)) {
            let run = self.runs.get(&key).copied().unwrap_or_default();
            let found = run.blocks.min(end.min(most) - start);
            hit.blocks += found;
            hit.pinned += if run.references > 0 { found } else { 0 };
            if start + found < end {
                break;
            }
        }
        hit
    }

    /// Enters and pins a request's first `blocks` blocks. Those that are there already are stored once.
    pub(super) fn hold(&mut self, path: Path<'_>, hold: &mut Hold, blocks: u32) {
        let mut index = hold.segments.saturating_sub(1);
        while let Some((key, start, end)) =
            path.get(index as usize, self.block_size).filter(|&(_, start, _)| start < blocks)
        {
            let run = self.runs.entry(key).or_default();
            if index == hold.segments {
                hold.segments += 1;
                run.references += 1;
                if run.references == 1 && self.order.remove(&run.freed).is_some() {
                    self.idle -= i64::from(std::mem::take(&mut run.blocks));
                }
            }
            hold.blocks = hold.blocks.max(end.min(blocks));
            let added = (end.min(blocks) - start).saturating_sub(run.blocks);
            run.blocks += added;
            self.pinned += i64::from(added);
            index += 1;
        }
    }

    /// Lets go of a request's blocks, tail first, so that prefixes outlive suffixes.
    pub(super) fn release(&mut self, path: Path<'_>, hold: Hold, unique: u32) {
        // Unique blocks that are older than every run are as good as free.
        if let Some(mut newest) = self.order.last_entry().filter(|_| unique > 0) {
            self.idle += i64::from(unique);
            if let Idle::Unique(blocks) = newest.get_mut() {
                *blocks += i64::from(unique);
            } else {
                self.push(Idle::Unique(unique.into()));
            }
        }
        let block_size = self.block_size;
        for (key, ..) in (0..hold.segments as usize).rev().filter_map(|index| path.get(index, block_size)) {
            let run = self.runs.get_mut(&key).expect("a held run is not evicted");
            run.references -= 1;
            if run.references == 0 {
                let blocks = i64::from(run.blocks);
                run.freed = self.clock + 1;
                self.pinned -= blocks;
                self.idle += blocks;
                if blocks == 0 {
                    self.runs.remove(&key);
                } else {
                    self.push(Idle::Run(key));
                }
            }
        }
    }

    fn push(&mut self, entry: Idle) {
        self.clock += 1;
        self.order.insert(self.clock, entry);
    }

    /// Evicts the longest-idle blocks until at most `room` are left.
    pub(super) fn trim(&mut self, room: i64) {
        while let Some(mut oldest) = self.order.first_entry() {
            match *oldest.get_mut() {
                Idle::Unique(blocks) => self.idle -= blocks,
                Idle::Run(_) if self.idle <= room => break,
                Idle::Run(key) => {
                    let run = self.runs.get_mut(&key).expect("an idle run is in the map");
                    let evicted = (self.idle - room).min(run.blocks.into());
                    run.blocks -= evicted as u32;
                    self.idle -= evicted;
                    if run.blocks > 0 {
                        break;
                    }
                    self.runs.remove(&key);
                }
            }
            oldest.remove();
        }
    }

    /// Checks the counts against the runs, given the segments that requests hold.
    pub(super) fn audit(&self, holds: impl Iterator<Item = Hold>) {
        let blocks = |pinned: bool| {
            self.runs
                .values()
                .filter(|run| (run.references > 0) == pinned)
                .map(|run| i64::from(run.blocks))
                .sum::<i64>()
        };
        let unique: i64 =
            self.order.values().map(|entry| if let Idle::Unique(blocks) = entry { *blocks } else { 0 }).sum();
        assert_eq!((self.pinned, self.idle), (blocks(true), blocks(false) + unique), "cached blocks");
        assert_eq!(
            self.runs.values().map(|run| run.references).sum::<u32>(),
            holds.map(|hold| hold.segments).sum::<u32>(),
            "references"
        );
    }
}
