//! The `[replay]` table of a study file.

use loadloom_formats::Error;
use loadloom_formats::toml::Item;
use loadloom_sim::Options;
use loadloom_sim::options::{Kind, OPTIONS};

use super::axes::{Grid, Settings, Variant};
use crate::options;

/// Each option can be an axis, which has the key's name. Events are left out, since they are for one cluster.
pub(super) fn read(table: Option<Item<'_>>) -> Result<Vec<Variant<Options>>, Error> {
    let mut grid = Grid::new(Options::default(), Settings::default());
    let keys: Vec<&str> =
        OPTIONS.iter().filter(|option| !matches!(option.kind, Kind::Events | Kind::Use)).map(|it| it.key).collect();
    for item in table.map(|table| table.entries(&keys)).transpose()?.unwrap_or_default() {
        grid.set(&item, item.key(), |all, text| {
            let option = options::named(item.key())?;
            options::set(all, option, options::parse(option.kind, text)?)
        })?;
    }
    Ok(grid.0)
}
