//! A look at all the XML of a workbook, before calamine reads it.

use std::io::{Read, Seek};

use quick_xml::XmlVersion;
use quick_xml::events::Event;

use crate::Problem;
use crate::text::columns::Spelling;
use crate::text::limits::Bounded;
use crate::text::unpack::{damaged, unreadable};

/// The most XML in a workbook, and the most text in its sheets. A full sheet of a million rows and ten columns has less.
pub(super) const MAX_BYTES: usize = 512 << 20;

/// The most XML for styles, which take many times their size in memory.
const MAX_STYLE_BYTES: usize = 32 << 20;

/// The largest number of strings that a workbook may state.
const MAX_STRINGS: u64 = 16 << 20;

pub(super) fn too_large() -> Problem {
    let cause = format!("the workbook is over the limit of {} MiB after unpacking", MAX_BYTES >> 20);
    Problem::new(cause, "save the sheet as CSV")
}

/// What a look at all the XML shows.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) has_merged_cells: bool,
    /// The units that formats show after numbers.
    pub(super) shown_units: Vec<String>,
}

/// It checks the sizes that a workbook states, since calamine would allocate whatever they say.
pub(super) fn survey(archive: &mut zip::ZipArchive<impl Read + Seek>) -> Result<Survey, Problem> {
    let (mut left, mut xml, mut survey) = (MAX_BYTES as u64, Vec::new(), Survey::default());
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let is_styles = part.name().is_ok_and(|name| name.to_lowercase().ends_with("styles.xml"));
        xml.clear();
        Bounded { input: part, left, problem: too_large }.read_to_end(&mut xml).map_err(unreadable)?;
        left -= xml.len() as u64;
        if stated_strings(&xml) > MAX_STRINGS || is_styles && xml.len() > MAX_STYLE_BYTES {
            let cause = "the workbook has more strings or styles than the limit";
            return Err(Problem::new(cause, "save the sheet as CSV"));
        }
        survey.has_merged_cells |= memchr::memmem::find(&xml, b"mergeCells").is_some();
        if is_styles {
            let mut reader = quick_xml::Reader::from_str(str::from_utf8(&xml).unwrap_or_default());
            survey.shown_units.extend(std::iter::from_fn(|| shown_unit(&mut reader)).take(100));
        }
    }
    Ok(survey)
}

/// The next unit of time or size in a format such as `0 "min"`.
fn shown_unit(reader: &mut quick_xml::Reader<&[u8]>) -> Option<String> {
    loop {
        let element = match reader.read_event().ok()? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return None,
            _ => continue,
        };
        let Some(code) = element.try_get_attribute("formatCode").ok()? else { continue };
        let code = code.normalized_value(XmlVersion::Implicit1_0).ok()?;
        let is_unit = |text: &&str| {
            ["work", "memory"].iter().any(|column| matches!(Spelling::of(column, text), Some(Spelling::Unit(_))))
        };
        let unit = code.split('"').nth(1).map(str::trim).filter(is_unit);
        if unit.is_some() && code.starts_with(['0', '#', 'G']) {
            return unit.map(str::to_owned);
        }
    }
}

/// The largest `uniqueCount` in a part.
fn stated_strings(xml: &[u8]) -> u64 {
    const ATTRIBUTE: &str = "uniqueCount";
    let values = memchr::memmem::find_iter(xml, ATTRIBUTE).filter_map(|at| {
        let value = xml[at + ATTRIBUTE.len()..].trim_ascii_start().strip_prefix(b"=")?.trim_ascii_start();
        let digits = value.get(1..)?.iter().map_while(|&byte| char::from(byte).to_digit(10));
        Some(digits.fold(0u64, |value, digit| value.saturating_mul(10).saturating_add(digit.into())))
    });
    values.max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_unit_after_a_number_is_shown_as_one() {
        let unit =
            |code: &str| shown_unit(&mut quick_xml::Reader::from_str(&format!("<s><numFmt formatCode='{code}'/></s>")));
        assert_eq!(["0 &quot;min&quot;", r#"#,##0.0" GB""#].map(unit), ["min", "GB"].map(|unit| Some(unit.to_owned())));
        assert_eq!([r#"0 "jobs""#, r#"h "h" mm"#, "0.00"].map(unit), [None, None, None]);
    }
}
