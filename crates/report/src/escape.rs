//! Keeps users' text as text in each language that a report is written in.

/// Replaces the characters for which `special` has a spelling. Control characters, which XML forbids and which end a
/// row or a paragraph elsewhere, become spaces.
fn replace(text: &str, special: impl Fn(char, &mut String) -> bool) -> String {
    text.chars().fold(String::with_capacity(text.len()), |mut out, c| {
        if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
            out.push(' ');
        } else if !special(c, &mut out) {
            out.push(c);
        }
        out
    })
}

/// For HTML and SVG, in elements and in quoted attributes.
pub(crate) fn xml(text: &str) -> String {
    replace(text, |c, out| {
        out.push_str(match c {
            '&' => "&amp;",
            '<' => "&lt;",
            '>' => "&gt;",
            '"' => "&quot;",
            _ => return false,
        });
        true
    })
}

/// For a cell of a Markdown table.
pub(crate) fn markdown(text: &str) -> String {
    replace(text, |c, out| {
        match c {
            // Not every dialect takes a backslash before these.
            '&' | '<' | '>' => out.push_str(&xml(c.encode_utf8(&mut [0; 4]))),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => out.extend(['\\', c]),
            _ => return false,
        }
        true
    })
}

/// Whether pdflatex can set a character with no package.
pub(crate) fn has_latex_form(c: char) -> bool {
    c.is_ascii()
        || ('À'..='ÿ').contains(&c) && !"ÐðÞþ÷".contains(c)
        || "…–—ĆćČčĎďĚěĞğİıŁłŃńŇňŐőŒœŘřŚśŞşŠšŤťŮůŰűŹźŻżŽž".contains(c)
}

/// For a cell of a LaTeX table. A character that pdflatex would stop at is given by its number.
pub(crate) fn latex(text: &str) -> String {
    replace(text, |c, out| {
        match c {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => out.extend(['\\', c]),
            // At the start of a row, these would be read as arguments of the `\\` before it.
            '[' | ']' | '*' => out.extend(['{', c, '}']),
            '\\' => out.push_str("\\textbackslash{}"),
            '~' => out.push_str("\\textasciitilde{}"),
            '^' => out.push_str("\\textasciicircum{}"),
            '<' => out.push_str("\\textless{}"),
            '>' => out.push_str("\\textgreater{}"),
            '|' => out.push_str("\\textbar{}"),
            '±' => out.push_str("$\\pm$"),
            '−' => out.push_str("$-$"),
            '×' => out.push_str("$\\times$"),
            // Two of these would become one sign.
            '-' | '`' | '\'' if out.ends_with([c, '!', '?']) => out.extend(['{', '}', c]),
            '"' => out.push_str("\\texttt{\"}"),
            _ if !has_latex_form(c) => out.push_str(&format!("U+{:04X}", u32::from(c))),
            _ => return false,
        }
        true
    })
}

/// JSON for a `script` element, in which only `<` can begin something else.
pub(crate) fn script_json(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_else(|error| unreachable!("these types serialise: {error}"));
    json.replace('<', "\\u003c")
}

/// Shows control characters as escapes, so that text from a file cannot steer the terminal.
pub fn escape_controls(text: &str) -> String {
    text.chars().fold(String::new(), |mut escaped, c| {
        if c.is_control() {
            escaped.extend(c.escape_default())
        } else {
            escaped.push(c)
        }
        escaped
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        assert_eq!(xml("<a b=\"&\">\0"), "&lt;a b=&quot;&amp;&quot;&gt; ");
        assert_eq!(markdown("a|b\n[x](y)<i>`*_\\"), r"a\|b \[x\](y)&lt;i&gt;\`\*\_\\");
        assert_eq!(
            latex(r"[\input{x}&50%^^5c"),
            r"{[}\textbackslash{}input\{x\}\&50\%\textasciicircum{}\textasciicircum{}5c"
        );
        assert_eq!(script_json(&"</script><!--"), r#""\u003c/script>\u003c!--""#);
    }
}
