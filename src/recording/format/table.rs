//! Rows of figures, each stored as its change since the last table of the same kind.

use std::collections::HashMap;
use std::sync::Arc;

use super::Malformed;

pub type Name = Arc<str>;
/// A row's name, such as a pod's UID and a container's name. The second may be empty.
pub type Key = (Name, Name);

#[derive(Clone, PartialEq, prost::Message)]
pub struct Table {
    /// The names that this part has not had before. They are numbered in the order in which they come.
    #[prost(string, repeated, tag = "1")]
    new_names: Vec<String>,
    /// Otherwise the rows are those of the last table.
    #[prost(bool, tag = "2")]
    has_new_rows: bool,
    /// The numbers of each row's two names.
    #[prost(uint32, repeated, tag = "3")]
    rows: Vec<u32>,
    /// For each column, what all of its changes are multiples of. With 0 it has none.
    #[prost(sint64, repeated, tag = "4")]
    units: Vec<i64>,
    /// Column by column, in those units.
    #[prost(sint64, repeated, tag = "5")]
    changes: Vec<i64>,
}

/// The names of one part.
#[derive(Default)]
pub struct Names {
    all: Vec<Name>,
    /// Only a writer fills it.
    numbers: HashMap<Name, u32>,
}

impl Names {
    fn number(&mut self, name: &str, new_names: &mut Vec<String>) -> u32 {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            let number = self.all.len() as u32;
            self.all.push(name.into());
            self.numbers.extend(self.all.last().map(|name| (Arc::clone(name), number)));
            new_names.push(name.into());
            number
        })
    }

    fn get(&self, number: u32) -> Result<&Name, Malformed> {
        self.all.get(number as usize).ok_or(Malformed::Table)
    }
}

/// The last table of one kind. A writer and a reader each keep one.
#[derive(Default)]
pub struct LastTable<const COLUMNS: usize> {
    keys: Vec<Key>,
    rows: Vec<[u64; COLUMNS]>,
}

impl<const COLUMNS: usize> LastTable<COLUMNS> {
    /// A row that is new starts from zero.
    fn change_rows(&mut self, keys: Vec<Key>) {
        let old: HashMap<_, _> = self.keys.iter().zip(&self.rows).collect();
        self.rows = keys.iter().map(|key| old.get(key).map_or([0; COLUMNS], |it| **it)).collect();
        self.keys = keys;
    }

    pub fn write(&mut self, rows: &[((&str, &str), [u64; COLUMNS])], names: &mut Names) -> Table {
        let mut table = Table::default();
        if !self.keys.iter().map(|(a, b)| (&**a, &**b)).eq(rows.iter().map(|(key, _)| *key)) {
            table.has_new_rows = true;
            let mut name = |text| {
                let number = names.number(text, &mut table.new_names);
                table.rows.push(number);
                Arc::clone(&names.all[number as usize])
            };
            self.change_rows(rows.iter().map(|((a, b), _)| (name(a), name(b))).collect());
        }
        for column in 0..COLUMNS {
            let changes = (rows.iter().zip(&self.rows))
                .map(|((_, new), old)| new[column].wrapping_sub(old[column]) as i64);
            let unit = changes.clone().map(i64::unsigned_abs).fold(0, num_integer::gcd) as i64;
            table.units.push(unit);
            if unit != 0 {
                table.changes.extend(changes.map(|change| change.wrapping_div(unit)));
            }
        }
        self.rows = rows.iter().map(|(_, row)| *row).collect();
        table
    }

    pub fn read(
        &mut self,
        table: Table,
        names: &mut Names,
    ) -> Result<impl ExactSizeIterator<Item = (&Key, [u64; COLUMNS])> + use<'_, COLUMNS>, Malformed>
    {
        names.all.extend(table.new_names.into_iter().map(Name::from));
        if table.has_new_rows {
            let key = |[a, b]: &[u32; 2]| Ok((names.get(*a)?.clone(), names.get(*b)?.clone()));
            self.change_rows(
                table.rows.as_chunks().0.iter().map(key).collect::<Result<_, Malformed>>()?,
            );
        }
        let mut changes = table.changes.into_iter();
        // A later version may add columns at the end.
        for (column, unit) in table.units.into_iter().enumerate().take(COLUMNS) {
            for row in self.rows.iter_mut().filter(|_| unit != 0) {
                let change = changes.next().ok_or(Malformed::Table)?.wrapping_mul(unit);
                row[column] = row[column].wrapping_add(change as u64);
            }
        }
        Ok(self.keys.iter().zip(self.rows.iter().copied()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::fuzzing::config(256))]

        #[test]
        fn any_tables_are_read_as_they_were_written(tables in prop::collection::vec(
            prop::collection::btree_map(
                "[a-d]",
                prop::array::uniform2(prop_oneof![any::<u64>(), Just(0), Just(1 << 63), Just(u64::MAX), Just(4096)]),
                0..4,
            ),
            1..6,
        )) {
            let (mut writer, mut reader): (LastTable<2>, LastTable<2>) = Default::default();
            let (mut written_names, mut read_names) = Default::default();
            for table in tables {
                let rows: Vec<_> = table.iter().map(|(name, row)| ((name.as_str(), ""), *row)).collect();
                let read = reader.read(writer.write(&rows, &mut written_names), &mut read_names).unwrap();
                prop_assert_eq!(read.map(|((a, b), row)| ((&**a, &**b), row)).collect::<Vec<_>>(), rows);
            }
        }
    }
}
