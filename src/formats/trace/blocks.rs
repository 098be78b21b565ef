//! How many tokens one of a trace's `hash_ids` stands for. Files do not say, but their lengths do.

use crate::error::{Result, bail};

/// One row's prompt length and its number of ids.
#[derive(Debug, Clone, Copy)]
pub(super) struct Hashed {
    pub tokens: u32,
    pub ids: u32,
}

impl Hashed {
    /// A last, partial block may have an id or not.
    pub(super) fn fits(self, block: u32) -> bool {
        (self.tokens / block..=self.tokens.div_ceil(block)).contains(&self.ids)
    }
}

/// The block size that these rows show, or else the format's `usual` one.
pub(super) fn block_size(rows: &[Hashed], usual: u32) -> Result<u32> {
    let fitting = |block: u32| rows.iter().filter(|row| row.fits(block)).count();
    let Some(longest) = rows.iter().max_by_key(|row| row.ids) else { return Ok(usual) };
    // A few ids may be the shared start of a prompt, so larger blocks need every id in its place.
    let is_plausible = |&block: &u32| {
        block <= usual || longest.ids > 2 && rows.iter().all(|row| row.tokens.div_ceil(block) == row.ids)
    };
    let powers_of_two = (0..=16).map(|power| 1 << power);
    let even_split = longest.tokens.div_ceil(longest.ids).max(1);
    // The last of equally good sizes wins.
    let sizes = std::iter::once(even_split).filter(|&block| block < usual).chain(powers_of_two).chain([usual]);
    let best = sizes.filter(is_plausible).max_by_key(|&block| fitting(block)).unwrap_or(usual);
    if 2 * fitting(best) > rows.len() {
        return Ok(best);
    }
    let surplus: Vec<&Hashed> = rows.iter().filter(|row| row.ids > row.tokens.div_ceil(usual)).collect();
    if 2 * surplus.len() > rows.len() {
        let Hashed { tokens, ids } = surplus[0];
        bail!(
            "a prompt of {tokens} tokens has {ids} `hash_ids`, and no one block size fits the rows; state it in each, \
             as in `\"block_size\": 64`"
        );
    }
    Ok(usual)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn size(rows: &[(u32, u32)]) -> Result<u32> {
        block_size(&rows.iter().map(|&(tokens, ids)| Hashed { tokens, ids }).collect::<Vec<_>>(), 512)
    }

    #[test]
    fn the_lengths_tell_the_block_size() {
        assert_eq!(size(&[(6758, 14), (40, 1)]), Ok(512));
        assert_eq!(size(&[(4096, 64), (100, 2), (100, 1)]), Ok(64));
        assert_eq!(size(&[(4800, 100), (480, 10)]), Ok(48));
        assert_eq!(size(&[(4096, 4), (5000, 5)]), Ok(1024));
    }

    #[test]
    fn too_few_ids_are_the_start_of_a_prompt_and_too_many_are_refused() {
        assert_eq!(size(&[(2000, 2), (9000, 2)]), Ok(512));
        assert!(size(&[(1000, 10), (1000, 30), (1000, 90)]).is_err());
    }
}
