//! Text to tokens, and replies made of tokens.
//!
//! A reply is a row of common words, each exactly one token, so that a later prompt that quotes
//! it has the very tokens that the simulated cache holds.

use std::path::Path;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub type Token = u32;

/// Tokens of text are below this; markers, such as those of chat roles, are not.
const FIRST_MARKER: Token = 1 << 30;
/// The longest run of letters and digits in one built-in token.
const LONGEST_PIECE: usize = 6;
/// In bytes. A real tokenizer takes over a hundred times the memory of its text.
const LONGEST_SECTION: usize = 128 << 10;

const WORDS: &str = "\
    the and for are but not you all any can had her was one our out day get has him his how man \
    new now old see two way who did its let put say she too use that with have this will your \
    from they know want been good much some time very when come here just like long make many \
    more only over such take than them well were work year back call even find give hand high \
    keep last life line look most move name need next open part play same show side tell turn \
    about after again could every first found great house large learn never other place point \
    right small sound still study their there these thing think three water where which world";

pub struct Tokenizer {
    rule: Rule,
    words: Vec<Word>,
}

enum Rule {
    BuiltIn,
    #[cfg(feature = "tokenizers")]
    File(Box<tokenizers::Tokenizer>),
}

#[derive(Clone, Copy)]
struct Word {
    text: &'static str,
    /// At the start of a text, and after a space.
    bare: Token,
    spaced: Token,
}

/// A token that no text has, like the start of a chat message.
pub fn marker(name: &str) -> Token {
    FIRST_MARKER | (xxh3_64(name.as_bytes()) as Token % FIRST_MARKER)
}

/// The built-in rule. A token is up to six ASCII letters and digits, or any one other character;
/// either may have one space before it.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let body =
            text.strip_prefix(' ').filter(|rest| rest.starts_with(|c: char| !c.is_whitespace()));
        let body = body.unwrap_or(text);
        let run = body.bytes().take(LONGEST_PIECE).take_while(u8::is_ascii_alphanumeric).count();
        let length = text.len() - body.len() + run.max(body.chars().next()?.len_utf8());
        let (piece, rest) = text.split_at(length);
        text = rest;
        Some(piece)
    })
}

/// Cuts a long text into parts to encode one by one: before a word, where tokenizers cut anyway.
pub fn sections(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = text.floor_char_boundary(LONGEST_SECTION);
        let starts_word = |pair: &[u8]| pair[0] == b' ' && pair[1].is_ascii_graphic();
        let word = text.as_bytes()[..most].windows(2).rposition(starts_word);
        let section;
        (section, text) =
            text.split_at(word.filter(|&at| at > 0 && most < text.len()).unwrap_or(most));
        Some(section).filter(|section| !section.is_empty())
    })
}

impl Rule {
    fn encode(&self, text: &str, tokens: &mut Vec<Token>) -> Result<(), String> {
        match self {
            Self::BuiltIn => {
                let id = |piece: &str| xxh3_64(piece.as_bytes()) as Token % FIRST_MARKER;
                tokens.extend(pieces(text).map(id));
            }
            #[cfg(feature = "tokenizers")]
            Self::File(tokenizer) => {
                let encoded = tokenizer.encode_fast(text, false).map_err(|why| why.to_string())?;
                tokens.extend_from_slice(encoded.get_ids());
            }
        }
        Ok(())
    }

    /// The word, if it is one token both alone and after another.
    fn word(&self, text: &'static str) -> Option<Word> {
        let mut tokens = Vec::new();
        self.encode(text, &mut tokens).ok()?;
        self.encode(&format!("{text} {text}"), &mut tokens).ok()?;
        let [bare, _, spaced] = tokens[..] else { return None };
        Some(Word { text, bare, spaced })
    }
}

impl Tokenizer {
    pub fn built_in() -> Self {
        Self::new(Rule::BuiltIn)
    }

    fn new(rule: Rule) -> Self {
        let mut words: Vec<_> = WORDS.split(' ').filter_map(|text| rule.word(text)).collect();
        // Words that a tokenizer does not know may all be one token.
        words.sort_by_key(|word| word.spaced);
        words.dedup_by_key(|word| word.spaced);
        Self { rule, words }
    }

    #[cfg(feature = "tokenizers")]
    pub fn from_file(path: &Path) -> Result<Self, String> {
        let mut file = tokenizers::Tokenizer::from_file(path).map_err(|why| why.to_string())?;
        file.with_padding(None).with_truncation(None).map_err(|why| why.to_string())?;
        let tokenizer = Self::new(Rule::File(file.into()));
        if tokenizer.words.len() < 2 {
            return Err(
                "replies are made of common English words, and it has no token for them".into()
            );
        }
        Ok(tokenizer)
    }

    #[cfg(not(feature = "tokenizers"))]
    pub fn from_file(_: &Path) -> Result<Self, String> {
        Err("this build cannot read one; build kvscope with `--features tokenizers`".into())
    }

    /// Appends the tokens of `text`.
    pub fn encode(&self, text: &str, tokens: &mut Vec<Token>) -> Result<(), String> {
        self.rule.encode(text, tokens)
    }

    /// None under the built-in rule, whose tokens are hashes.
    #[cfg_attr(not(feature = "tokenizers"), expect(unused_variables))]
    pub fn decode(&self, tokens: &[Token]) -> Option<Result<String, String>> {
        match &self.rule {
            Rule::BuiltIn => None,
            #[cfg(feature = "tokenizers")]
            Rule::File(file) => Some(file.decode(tokens, false).map_err(|why| why.to_string())),
        }
    }

    pub fn reply_token(&self, reply: Reply, index: u32) -> Token {
        self.reply_word(reply, index).2
    }

    /// The text and the token at `index` in a reply, and whether a space goes before it.
    pub fn reply_word(&self, reply: Reply, index: u32) -> (bool, &'static str, Token) {
        let base = self.words.len() as u64;
        // The first words spell the reply's number, so no two replies are alike.
        let choice = match base.checked_pow(index) {
            Some(_) if index == 0 => reply.number % base,
            Some(weight) => {
                let shift = xxh3_64_with_seed(&(reply.number % weight).to_le_bytes(), index.into());
                (reply.number / weight % base + shift % base) % base
            }
            None => xxh3_64_with_seed(&reply.number.to_le_bytes(), index.into()) % base,
        };
        let word = self.words[choice as usize];
        let is_spaced = index > 0 || reply.continues_text;
        (is_spaced, word.text, if is_spaced { word.spaced } else { word.bare })
    }
}

/// Names the text of one reply.
#[derive(Clone, Copy, Debug)]
pub struct Reply {
    pub number: u64,
    /// It goes on from its prompt, as a completion does, so it starts with a space.
    pub continues_text: bool,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_built_in_rule_is_as_stated() {
        let found: Vec<_> = pieces("Hello,  wonderful 世界!\n42 ").collect();
        assert_eq!(found, ["Hello", ",", " ", " wonder", "ful", " 世", "界", "!", "\n", "42", " "]);
    }

    #[test]
    fn a_long_text_has_the_same_tokens_in_sections() {
        for (text, count) in
            [("an  extraordinary 世界, ".repeat(12_000), 3), ("世".repeat(50_000), 2)]
        {
            assert_eq!(sections(&text).count(), count);
            assert!(sections(&text).flat_map(pieces).eq(pieces(&text)));
        }
    }

    fn reply(tokenizer: &Tokenizer, reply: Reply, length: u32) -> (String, Vec<Token>) {
        let words = (0..length).map(|index| tokenizer.reply_word(reply, index));
        words
            .map(|(spaced, text, token)| ([["", " "][usize::from(spaced)], text].concat(), token))
            .unzip()
    }

    #[test]
    fn a_quoted_reply_has_the_tokens_that_were_generated() {
        let tokenizer = Tokenizer::built_in();
        for continues_text in [false, true] {
            let (text, generated) = reply(&tokenizer, Reply { number: 7, continues_text }, 300);
            let mut quoted = Vec::new();
            tokenizer.encode(&text, &mut quoted).unwrap();
            assert_eq!(quoted, generated);
        }
    }

    #[test]
    fn no_two_replies_start_alike() {
        let tokenizer = Tokenizer::built_in();
        let start = |number| reply(&tokenizer, Reply { number, continues_text: false }, 2).1;
        assert_eq!((0..10_000).map(start).collect::<BTreeSet<_>>().len(), 10_000);
    }
}
