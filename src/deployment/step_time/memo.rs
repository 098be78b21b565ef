//! Operator times, computed once for each count of tokens.

use enum_map::EnumMap;
use rustc_hash::FxHashMap;

use super::amount::Amount;
use super::operators::{OperatorGroup, Operators};
use crate::units::Seconds;

/// Counts below this are kept in flat tables, and as many larger ones in a map.
const TABLE_SIZE: usize = 1 << 16;
/// Marks a gap in a table. An `Option` would double the size of the tables, which every step reads.
const UNKNOWN: Seconds = Seconds(-1.0);

#[derive(Debug, Clone)]
pub(super) struct Memo<O> {
    operators: O,
    tables: EnumMap<OperatorGroup, Vec<Seconds>>,
    beyond_tables: FxHashMap<(OperatorGroup, u32), Seconds>,
}

impl<O: Operators> Memo<O> {
    pub(super) fn new(operators: O) -> Self {
        Self { operators, tables: EnumMap::default(), beyond_tables: FxHashMap::default() }
    }

    #[cold]
    fn remember(&mut self, group: OperatorGroup, tokens: u32) -> Seconds {
        if let Some(&seconds) = self.beyond_tables.get(&(group, tokens)) {
            return seconds;
        }
        let (seconds, index) = (self.operators.cost(group, tokens).seconds(), tokens as usize);
        let table = &mut self.tables[group];
        if index < TABLE_SIZE {
            table.resize(table.len().max((index + 1).next_power_of_two()), UNKNOWN);
            table[index] = seconds;
        } else if self.beyond_tables.len() < TABLE_SIZE {
            self.beyond_tables.insert((group, tokens), seconds);
        }
        seconds
    }
}

impl<O: Operators> Operators for Memo<O> {
    type Amount = Seconds;

    #[inline]
    fn cost(&mut self, group: OperatorGroup, tokens: u32) -> Seconds {
        match self.tables[group].get(tokens as usize) {
            Some(&seconds) if seconds >= Seconds::ZERO => seconds,
            _ => self.remember(group, tokens),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes a second for each token.
    struct Counting {
        calls: u32,
    }

    impl Operators for Counting {
        type Amount = Seconds;

        fn cost(&mut self, _: OperatorGroup, tokens: u32) -> Seconds {
            self.calls += 1;
            Seconds(tokens.into())
        }
    }

    #[test]
    fn each_group_and_count_is_computed_once() {
        let mut memo = Memo::new(Counting { calls: 0 });
        for _ in 0..2 {
            for tokens in [5, 0, 3, 65_535, 65_536, u32::MAX] {
                for group in [OperatorGroup::Local, OperatorGroup::Head] {
                    assert_eq!(memo.cost(group, tokens), Seconds(tokens.into()));
                }
            }
        }
        assert_eq!(memo.operators.calls, 6 * 2);
    }
}
