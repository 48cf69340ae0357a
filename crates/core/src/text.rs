//! Compact storage for millions of short strings and repeated values.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// The most bytes of text that one column may hold.
const MAX_TEXT: usize = u32::MAX as usize;

/// A column of text has passed 4 GiB.
#[derive(Clone, Copy, Debug)]
pub struct TextFull;

/// Strings stored end to end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Texts {
    text: String,
    ends: Vec<u32>,
}

impl Texts {
    #[inline]
    pub(crate) fn push(&mut self, text: &str) -> Result<(), TextFull> {
        if self.text.len() + text.len() > MAX_TEXT {
            return Err(TextFull);
        }
        self.text.push_str(text);
        self.ends.push(self.text.len() as u32);
        Ok(())
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &str {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.text[start as usize..self.ends[index] as usize]
    }

    /// Like `get`, without the checks that a string needs.
    #[inline]
    pub(crate) fn bytes(&self, index: usize) -> &[u8] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.text.as_bytes()[start as usize..self.ends[index] as usize]
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }
}

/// A name as it would stand in a column's name: in lower case, with `_` between words.
pub(crate) fn as_column(name: &str) -> String {
    name.to_lowercase().replace([' ', '-'], "_")
}

/// Whether `a` comes before `b` by length, and then by bytes. Numbered names do, and while they do, none is a repeat.
#[inline]
pub(crate) fn ascends(a: &[u8], b: &[u8]) -> bool {
    match a.len().cmp(&b.len()) {
        Ordering::Equal => a.iter().zip(b).find(|(a, b)| a != b).is_some_and(|(a, b)| a < b),
        lengths => lengths.is_lt(),
    }
}

/// Finds values by content in a list that is stored elsewhere. Numbers come from the list, so hash order never shows.
///
/// Each number is kept with its hash. So the table grows, and passes over other values, without a look at the list,
/// which in a long one would miss the cache every time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lookup {
    table: HashTable<(u32, u32)>,
    hasher: RandomState,
}

/// The table takes its place from the low bits, and a tag from the high ones.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Lookup {
    /// Numbers all of `texts`. The error has the numbers of the first that is a repeat, the earlier one first.
    pub(crate) fn of(texts: &Texts) -> Result<Self, [usize; 2]> {
        let mut lookup = Self { table: HashTable::with_capacity(texts.len()), hasher: RandomState::default() };
        for (next, hash) in lookup.hashes(texts).into_iter().enumerate() {
            if let Some(first) = lookup.claim(hash, next, |i| texts.bytes(i) == texts.bytes(next)) {
                return Err([first as usize, next]);
            }
        }
        Ok(lookup)
    }

    #[inline]
    pub(crate) fn hash(&self, value: &(impl Hash + ?Sized)) -> u32 {
        self.hasher.hash_one(value) as u32
    }

    /// With these at hand, a loop over the table is so short that the processor waits for several misses at once.
    pub(crate) fn hashes(&self, texts: &Texts) -> Vec<u32> {
        (0..texts.len()).map(|i| self.hash(texts.bytes(i))).collect()
    }

    /// The number of the value with this hash for which `is_it` holds.
    #[inline(always)]
    pub(crate) fn find(&self, hash: u32, is_it: impl Fn(usize) -> bool) -> Option<u32> {
        self.table.find(spread(hash), |&(own, i)| own == hash && is_it(i as usize)).map(|&(_, i)| i)
    }

    /// Like [`Self::find`]. A value that is not there has the number `next` from now on.
    #[inline]
    fn claim(&mut self, hash: u32, next: usize, is_it: impl Fn(usize) -> bool) -> Option<u32> {
        match self.table.entry(spread(hash), |&(own, i)| own == hash && is_it(i as usize), |&(own, _)| spread(own)) {
            Entry::Occupied(entry) => Some(entry.get().1),
            Entry::Vacant(entry) => {
                entry.insert((hash, next as u32));
                None
            }
        }
    }
}

/// Distinct strings, numbered in order of first appearance.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    texts: Texts,
    /// Not made for as long as the strings come in ascending order, and none is searched for.
    lookup: OnceLock<Lookup>,
}

impl Symbols {
    /// The number of `text`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, text: &str) -> Result<u32, TextFull> {
        match self.lookup.get().and_then(|lookup| self.find_in(lookup, text)) {
            Some(known) => Ok(known),
            None => self.intern_slowly(text),
        }
    }

    fn intern_slowly(&mut self, text: &str) -> Result<u32, TextFull> {
        let next = self.texts.len();
        if self.lookup.get().is_none() && next > 0 {
            let last = self.texts.bytes(next - 1);
            if last == text.as_bytes() {
                return Ok(next as u32 - 1);
            }
            if !ascends(last, text.as_bytes())
                && let Some(known) = self.find(text)
            {
                return Ok(known);
            }
        }
        self.texts.push(text)?;
        if let Some(lookup) = self.lookup.get_mut() {
            lookup.claim(lookup.hash(text.as_bytes()), next, |_| false);
        }
        Ok(next as u32)
    }

    /// The number of `text`, if it is known.
    #[inline]
    pub fn find(&self, text: &str) -> Option<u32> {
        let distinct = || Lookup::of(&self.texts).unwrap_or_else(|_| unreachable!("ascending strings are distinct"));
        self.find_in(self.lookup.get_or_init(distinct), text)
    }

    #[inline(always)]
    fn find_in(&self, lookup: &Lookup, text: &str) -> Option<u32> {
        lookup.find(lookup.hash(text.as_bytes()), |i| self.texts.bytes(i) == text.as_bytes())
    }

    /// The string with this number.
    #[inline]
    pub fn get(&self, symbol: u32) -> &str {
        self.texts.get(symbol as usize)
    }

    /// How many strings there are.
    pub fn count(&self) -> usize {
        self.texts.len()
    }

    /// The strings, by number.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.texts.len()).map(|i| self.texts.get(i))
    }
}

/// Distinct values, numbered in order of first appearance.
#[derive(Clone, Debug)]
pub(crate) struct Distinct<T> {
    pub(crate) values: Vec<T>,
    lookup: Lookup,
    last: u32,
}

impl<T> Default for Distinct<T> {
    fn default() -> Self {
        Self { values: Vec::new(), lookup: Lookup::default(), last: 0 }
    }
}

impl<T: Hash + Eq + Clone> Distinct<T> {
    #[inline]
    pub(crate) fn intern(&mut self, value: &T) -> u32 {
        if self.values.get(self.last as usize) != Some(value) {
            let next = self.values.len();
            self.last =
                self.lookup.claim(self.lookup.hash(value), next, |i| self.values[i] == *value).unwrap_or_else(|| {
                    self.values.push(value.clone());
                    next as u32
                });
        }
        self.last
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn symbols_number_strings_by_first_appearance(
            mut texts in prop::collection::vec("[ab]{0,4}", 0..40),
            ascending in 0..40usize,
        ) {
            let ascending = ascending.min(texts.len());
            texts[..ascending].sort_by_key(|text| (text.len(), text.clone()));
            let (mut symbols, mut seen) = (Symbols::default(), Vec::new());
            for text in &texts {
                seen.extend((!seen.contains(&text)).then_some(text));
                prop_assert_eq!(seen[symbols.intern(text).unwrap() as usize], text);
            }
            prop_assert!(symbols.iter().eq(&seen.into_iter().cloned().collect::<Vec<_>>()));
            prop_assert!(symbols.iter().zip(0..).all(|(text, number)| symbols.find(text) == Some(number)));
            prop_assert_eq!(symbols.find("c"), None);
        }
    }
}
