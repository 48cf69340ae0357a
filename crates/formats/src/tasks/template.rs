//! Text with placeholders such as `{}` and `{file/.}`, and how their values get into a command.

use std::fmt::Write;
use std::path::Path;

/// What a placeholder ends in, and the part of a path that it then stands for. They are those of GNU parallel.
const PARTS: [(&str, Cut); 5] =
    [("/.", |path| stem(name(path))), ("//", folder), ("/", name), (".", stem), ("", |path| path)];

type Cut = fn(&str) -> &str;

fn name(path: &str) -> &str {
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

fn folder(path: &str) -> &str {
    Path::new(path).parent().and_then(Path::to_str).filter(|folder| !folder.is_empty()).unwrap_or(".")
}

fn stem(path: &str) -> &str {
    let extension = Path::new(path).extension().and_then(|extension| extension.to_str());
    extension.and_then(|extension| path.strip_suffix(extension)?.strip_suffix('.')).unwrap_or(path)
}

/// The longest that a placeholder can be.
const LONGEST: usize = 100;

/// Each placeholder with the text before it, its variable and its place in [`PARTS`]; and the text after the last.
pub(super) struct Template<'a>(Vec<(&'a str, usize, usize)>, &'a str);

impl<'a> Template<'a> {
    /// `${name}` is the shell's, and other braces around what is no `variable` are plain text.
    pub(super) fn of(text: &'a str, variable: impl Fn(&str) -> Option<usize>) -> Self {
        let (mut found, mut from) = (Vec::new(), 0);
        for (open, _) in text.match_indices('{').filter(|&(open, _)| !text[..open].ends_with('$')) {
            let Some(length) = text[open..].bytes().take(LONGEST).position(|byte| byte == b'}') else { continue };
            let inside = &text[open + 1..open + length];
            let read = |(part, (end, _)): (usize, &(&str, _))| Some((variable(inside.strip_suffix(end)?)?, part));
            if let Some((variable, part)) = PARTS.iter().enumerate().find_map(read).filter(|_| open >= from) {
                found.push((&text[from..open], variable, part));
                from = open + length + 1;
            }
        }
        Self(found, &text[from..])
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|&(_, variable, _)| variable)
    }

    /// The variables that stand in it uncut.
    pub(super) fn whole_values(&self) -> impl Iterator<Item = usize> {
        self.0.iter().filter(|&&(.., part)| PARTS[part].0.is_empty()).map(|&(_, variable, _)| variable)
    }

    /// `values` is by variable.
    pub(super) fn fill(&self, values: &[&str], spell: impl Fn(&str) -> String) -> String {
        let piece =
            |&(text, variable, part): &(&str, usize, usize)| text.to_owned() + &spell(PARTS[part].1(values[variable]));
        self.0.iter().map(piece).chain([self.1.to_owned()]).collect()
    }

    /// A value that means nothing to a shell is put in as it is. Any other is assigned to a variable first, and so is
    /// never parsed, whatever quotes the placeholder is in.
    pub(super) fn command(&self, values: &[&str]) -> String {
        let (mut assignments, mut command, mut quotes) = (String::new(), String::new(), Quotes::default());
        for (number, &(text, variable, part)) in self.0.iter().enumerate() {
            let value = PARTS[part].1(values[variable]);
            command += text;
            quotes.read(text);
            if !value.is_empty() && value.chars().all(|c| c.is_alphanumeric() || "_-./+:@%".contains(c)) {
                command += value;
                continue;
            }
            let _ = write!(assignments, "_{number}='{}'; ", value.replace('\'', r"'\''"));
            let _ = match quotes.0.last() {
                Some('"') => write!(command, "${{_{number}}}"),
                Some('\'') => write!(command, "'\"${{_{number}}}\"'"),
                _ => write!(command, "\"${{_{number}}}\""),
            };
        }
        assignments + &command + self.1
    }
}

/// The quotes and brackets that are open at some point of a command.
#[derive(Default)]
struct Quotes(Vec<char>);

impl Quotes {
    fn read(&mut self, text: &str) {
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match (self.0.last(), c) {
                (Some('\''), '\'') | (Some('"'), '"') | (Some('`'), '`') | (Some('('), ')') => drop(self.0.pop()),
                (Some('\''), _) => {}
                (_, '\\') => drop(chars.next()),
                (_, '$') if chars.next_if_eq(&'(').is_some() => self.0.push('('),
                (_, '`') => self.0.push(c),
                (Some('"'), _) => {}
                (_, '\'' | '"' | '(') => self.0.push(c),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::sample::select;
    use proptest::test_runner::{Config as ProptestConfig, RngSeed};

    use super::*;

    fn template(text: &str) -> Template<'_> {
        Template::of(text, |name| ["", "f"].contains(&name).then_some(0))
    }

    #[test]
    fn a_placeholder_gives_a_part_of_a_path_and_other_braces_stay() {
        let filled = template("{} {.} {f/} {//} {f/.} ${f} {g} {{f}} {").fill(&["a.b/c.tar.gz"], str::to_owned);
        assert_eq!(filled, "a.b/c.tar.gz a.b/c.tar c.tar.gz a.b c.tar ${f} {g} {a.b/c.tar.gz} {");
        assert_eq!(template("{.} {//} {/.}").fill(&[".profile"], str::to_owned), ".profile . .profile");
    }

    proptest::proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[cfg(unix)]
        #[test]
        fn a_value_reaches_the_shell_as_text_in_any_quotes(
            value in "[a é'\"`$(){}*;&|<>~#!\\\\\n-]{0,8}x",
            word in select(&["{}", "'{}'", "\"{}\"", "\"$(printf %s {})\"", "\"$(printf %s \"{}\")\"", "''{}\"\""][..]),
        ) {
            let command = template(&format!(": \\' \"'\"; printf '[%s]' {word} {word}")).command(&[&value]);
            let output = std::process::Command::new("/bin/sh").args(["-c", &command]).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout), format!("[{value}][{value}]"), "{command}");
        }
    }
}
