//! Compact storage for millions of short strings and repeated values.

use std::hash::{BuildHasher, Hash};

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

/// Finds values by content in a list that is stored elsewhere. Numbers come from the list, so hash order never shows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lookup {
    table: HashTable<u32>,
    hasher: RandomState,
}

impl Lookup {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { table: HashTable::with_capacity(capacity), hasher: RandomState::default() }
    }

    #[inline]
    pub(crate) fn find<'a, T>(&self, value: &T, list: impl Fn(usize) -> &'a T) -> Option<u32>
    where
        T: Hash + Eq + ?Sized + 'a,
    {
        self.table.find(self.hasher.hash_one(value), |&i| list(i as usize) == value).copied()
    }

    /// The number that `value` already has; or else `None`, and from now on it has `next`.
    #[inline]
    pub(crate) fn claim<'a, T>(&mut self, value: &T, next: usize, list: impl Fn(usize) -> &'a T) -> Option<u32>
    where
        T: Hash + Eq + ?Sized + 'a,
    {
        let hasher = &self.hasher;
        let rehash = |&i: &u32| hasher.hash_one(list(i as usize));
        match self.table.entry(hasher.hash_one(value), |&i| list(i as usize) == value, rehash) {
            Entry::Occupied(entry) => Some(*entry.get()),
            Entry::Vacant(entry) => {
                entry.insert(next as u32);
                None
            }
        }
    }
}

/// Distinct strings, numbered in order of first appearance.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    texts: Texts,
    lookup: Lookup,
}

impl Symbols {
    /// The number of `text`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, text: &str) -> Result<u32, TextFull> {
        if let Some(known) = self.find(text) {
            return Ok(known);
        }
        let next = self.texts.len();
        self.texts.push(text)?;
        self.lookup.claim(text.as_bytes(), next, |i| self.texts.bytes(i));
        Ok(next as u32)
    }

    /// The number of `text`, if it is known.
    #[inline]
    pub fn find(&self, text: &str) -> Option<u32> {
        self.lookup.find(text.as_bytes(), |i| self.texts.bytes(i))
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

impl<T: Hash + Eq> Distinct<T> {
    #[inline]
    pub(crate) fn intern(&mut self, value: T) -> u32 {
        if self.values.get(self.last as usize) != Some(&value) {
            let next = self.values.len();
            self.last = self.lookup.claim(&value, next, |i| &self.values[i]).unwrap_or_else(|| {
                self.values.push(value);
                next as u32
            });
        }
        self.last
    }
}
