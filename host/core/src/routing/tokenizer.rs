//! Tokenization for lexical ranking.

use unicode_normalization::{UnicodeNormalization as _, char::is_combining_mark};

/// Calls `on_token` with each word of `text`, lowercased and without diacritics. Scripts that do not separate words
/// with spaces yield character unigrams and bigrams.
pub fn tokenize(text: &str, mut on_token: impl FnMut(&str)) {
    if text.is_ascii() {
        let lowercase = text.to_ascii_lowercase();
        return lowercase
            .split(|character: char| !character.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .for_each(on_token);
    }
    let is_accent = |character: &char| ('\u{300}'..='\u{36f}').contains(character);
    let normalized: String =
        text.nfkd().flat_map(char::to_lowercase).filter(|character| !is_accent(character)).nfc().collect();
    let mut word_start = None;
    let mut previous_offset = None;
    for (offset, character) in normalized.char_indices().chain([(normalized.len(), ' ')]) {
        let is_letter = character.is_alphanumeric() || is_combining_mark(character);
        if is_letter && !is_unsegmented_script(character) {
            word_start.get_or_insert(offset);
            previous_offset = None;
            continue;
        }
        if let Some(start) = word_start.take() {
            on_token(&normalized[start..offset]);
        }
        let bigram_start = std::mem::replace(&mut previous_offset, is_letter.then_some(offset));
        if is_letter {
            bigram_start
                .into_iter()
                .chain([offset])
                .for_each(|start| on_token(&normalized[start..offset + character.len_utf8()]));
        }
    }
}

/// Includes Korean, which uses spaces but attaches particles to words.
fn is_unsegmented_script(character: char) -> bool {
    matches!(character,
        '\u{e00}'..='\u{fff}' // Thai, Lao, Tibetan
        | '\u{1000}'..='\u{109f}' // Myanmar
        | '\u{1780}'..='\u{17ff}' // Khmer
        | '\u{3040}'..='\u{30ff}' // kana
        | '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' // Han
        | '\u{ac00}'..='\u{d7af}' // Hangul
    )
}

/// Returns the first four characters of `word`, or `None` if it is shorter or a stop word.
pub fn get_prefix(word: &str) -> Option<&str> {
    let (offset, last) = word.char_indices().nth(3)?;
    (!is_stop_word(word)).then(|| &word[..offset + last.len_utf8()])
}

/// Converts `listIncidents` to `list Incidents`.
pub fn split_camel_case(id: &str) -> String {
    let mut spaced = String::new();
    for character in id.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced
}

/// A fixed list, because a tenant has too few skills for document frequency to identify stop words.
#[rustfmt::skip]
pub fn is_stop_word(word: &str) -> bool {
    word.chars().nth(1).is_none() || matches!(word,
        "a2a" | "about" | "agent" | "all" | "also" | "am" | "an" | "and" | "any" | "are" | "as" | "at" | "be" | "been"
        | "but" | "by" | "can" | "could" | "did" | "do" | "does" | "for" | "from" | "get" | "give" | "had" | "has"
        | "have" | "he" | "hello" | "her" | "here" | "hey" | "hi" | "him" | "his" | "how" | "if" | "in" | "into" | "is"
        | "it" | "its" | "just" | "know" | "let" | "like" | "ll" | "may" | "me" | "my" | "need" | "of" | "on" | "or"
        | "our" | "please" | "re" | "she" | "should" | "so" | "some" | "tell" | "than" | "that" | "the" | "their"
        | "them" | "then" | "there" | "these" | "they" | "this" | "those" | "to" | "us" | "ve" | "want" | "was" | "we"
        | "were" | "what" | "when" | "where" | "which" | "who" | "why" | "will" | "with" | "would" | "you" | "your"
    )
}
