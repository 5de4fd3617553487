//! Other people's text, made unable to steer a terminal or to reorder what is shown around it.

use std::{borrow::Cow, fmt::Write};

fn steers(character: char) -> bool {
    let is_directional = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_directional || (character.is_control() && character != '\n')
}

/// Spells such characters as `\uXXXX`. In JSON that means the same as before.
pub fn inert(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
        return text.into();
    }
    let mut inert = String::with_capacity(text.len());
    for character in text.chars() {
        if steers(character) {
            let _cannot_fail = write!(inert, "\\u{:04x}", u32::from(character));
        } else {
            inert.push(character);
        }
    }
    inert.into()
}
