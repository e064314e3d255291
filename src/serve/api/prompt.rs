//! From a request's text, messages or token ids to tokens, giving up as soon as they are too many.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::ApiError;
use super::json;
use super::work::StillWanted;
use crate::serve::tokens::{Token, Tokenizer, marker, sections};

pub struct PromptReader<'a> {
    pub tokenizer: &'a Tokenizer,
    /// A prompt must be shorter than this.
    pub context: u32,
    /// The field that errors name.
    pub param: &'static str,
    pub still_wanted: StillWanted<'a>,
    pub tokens: Vec<Token>,
}

#[derive(Deserialize)]
struct Message<'a> {
    role: Option<String>,
    /// The Responses API also has items with no role, such as a tool's result.
    r#type: Option<String>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_calls: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ContentPart<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
}

pub fn is_text(raw: &RawValue) -> bool {
    raw.get().starts_with('"')
}

impl PromptReader<'_> {
    fn check(&self) -> Result<(), ApiError> {
        let (context, length) = (self.context, self.tokens.len());
        if length >= context as usize {
            let message = format!(
                "This model's maximum context length is {context} tokens. The prompt has at \
                 least {length}, which leaves no room for output."
            );
            return Err(ApiError::bad_value(self.param, message));
        }
        (self.still_wanted)()
    }

    fn push(&mut self, token: Token) -> Result<(), ApiError> {
        self.tokens.push(token);
        self.check()
    }

    fn encode(&mut self, text: &str) -> Result<(), ApiError> {
        sections(text).try_for_each(|section| {
            self.tokenizer.encode(section, &mut self.tokens).map_err(|why| {
                ApiError::bad_value(self.param, format!("The tokenizer failed: {why}."))
            })?;
            self.check()
        })
    }

    pub fn text(&mut self, string: &RawValue) -> Result<(), ApiError> {
        self.encode(&json::read::<String>(string, self.param)?)
    }

    pub fn token_ids(&mut self, list: &RawValue) -> Result<(), ApiError> {
        json::for_each(list, self.param, |id| {
            let id = id.get().parse().map_err(|_| {
                json::expected("token ids, which are whole numbers from 0", self.param)
            })?;
            self.push(id)
        })
    }

    pub fn as_json(&mut self, value: &RawValue) -> Result<(), ApiError> {
        self.encode(&json::compact(value, self.param)?)
    }

    /// Each message is its role's marker, its content and an end marker; the marker of the
    /// assistant then opens the reply. A follow-up turn thus starts with the turn before it.
    pub fn messages(&mut self, list: &RawValue) -> Result<(), ApiError> {
        let (param, mut count) = (self.param, 0);
        json::for_each(list, param, |raw| {
            let param = format!("{param}[{count}]");
            count += 1;
            match json::read_object(raw, &param)? {
                Message { role: Some(role), content, tool_calls, .. } => {
                    self.message(&role, content, tool_calls)
                }
                Message { r#type: Some(_), .. } if self.param == "input" => self.as_json(raw),
                _ => Err(ApiError::malformed(Some(&param), format!("{param} has no role."))),
            }
        })?;
        match count {
            0 => Err(ApiError::bad_value(param, format!("{param} must not be empty."))),
            _ => Ok(()),
        }
    }

    pub fn message(
        &mut self,
        role: &str,
        content: Option<&RawValue>,
        tool_calls: Option<&RawValue>,
    ) -> Result<(), ApiError> {
        self.push(marker(role))?;
        match content {
            None => {}
            Some(text) if is_text(text) => self.text(text)?,
            Some(parts) => json::for_each(parts, self.param, |part| self.content_part(part))?,
        }
        tool_calls.into_iter().try_for_each(|calls| self.as_json(calls))?;
        self.push(marker("<end>"))
    }

    pub fn open_reply(&mut self) -> Result<(), ApiError> {
        self.push(marker("assistant"))
    }

    fn content_part(&mut self, part: &RawValue) -> Result<(), ApiError> {
        match json::read_object(part, self.param)? {
            ContentPart { text: Some(text) } if is_text(text) => self.text(text),
            _ => self.push(marker(&json::compact(part, self.param)?)),
        }
    }
}
