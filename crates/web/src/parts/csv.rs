//! Tables as spreadsheets read them.

use railsight_model::text;

use super::table::Value;

/// With a byte-order mark, or Excel would not take it for UTF-8.
pub(super) fn write(rows: impl Iterator<Item = Vec<Value>>) -> String {
    let line = |row: Vec<Value>| Vec::from_iter(row.iter().map(field)).join(",") + "\r\n";
    std::iter::once("\u{feff}".to_owned()).chain(rows.map(line)).collect()
}

fn field(value: &Value) -> String {
    match value {
        Value::Unknown => String::new(),
        Value::Number(number) => number.to_string(),
        Value::Text(text) => {
            // A spreadsheet would run it as a formula. Where `;` parts the fields, each part is one.
            let defuse = |part: &str| match part.trim_start_matches([' ', '"']).chars().next() {
                Some('=' | '+' | '-' | '@') => format!("'{part}"),
                _ => part.into(),
            };
            let text = Vec::from_iter(text::printable(text).split(';').map(defuse)).join(";");
            match text.contains([',', ';', '"']) {
                true => format!("\"{}\"", text.replace('"', "\"\"")),
                false => text,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_is_neither_a_formula_nor_another_field_or_line() {
        let texts = ["=1+1", " @x", "a,\"b\"", "a\r\n-b", "\t=1", "a;=1", "leaf-1"];
        let row = texts.map(|text| Value::Text(text.into())).into_iter();
        let row = row.chain([Value::Number(-1.5), Value::Unknown]).collect();
        let expected = r#"'=1+1,' @x,"a,""b""",a\r\n-b,\t=1,"a;'=1",leaf-1,-1.5,"#;
        assert_eq!(write([row].into_iter()), format!("\u{feff}{expected}\r\n"));
    }
}
