//! From a request's body to the prompts that it asks about. Fields that only steer sampling are
//! accepted and ignored, since the text of a reply means nothing.

use std::sync::Arc;

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::ApiError;
use super::json::{self, Switch, Whole};
use super::prompt::{PromptReader, is_text};
use super::work::StillWanted;
use super::{Api, Endpoint, Model};
use crate::serve::tokens::Token;
use crate::serve::transcript::Prompt;

/// The most outputs of one request: its prompts times `n`.
const MOST_CHOICES: usize = 128;
/// The most tokens in all of them, prompts included.
const MOST_TOKENS: usize = 1 << 23;
/// OpenAI's `max_tokens` for a completion that gives none.
const COMPLETION_TOKENS: u32 = 16;

/// The fields of all the routes that take a prompt.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a JSON object", bound = "'de: 'a")]
pub struct Body<'a> {
    model: Option<String>,
    pub messages: Option<&'a RawValue>,
    tools: Option<&'a RawValue>,
    pub prompt: Option<&'a RawValue>,
    input: Option<&'a RawValue>,
    instructions: Option<&'a RawValue>,
    previous_response_id: Option<&'a RawValue>,
    /// Those to detokenize.
    pub tokens: Option<&'a RawValue>,
    add_generation_prompt: Option<Switch>,
    max_tokens: Option<Whole>,
    max_completion_tokens: Option<Whole>,
    max_output_tokens: Option<Whole>,
    min_tokens: Option<Whole>,
    ignore_eos: Switch,
    n: Option<Whole>,
    priority: Option<Whole>,
    cache_salt: Option<String>,
    request_id: Option<&'a RawValue>,
    return_token_ids: Switch,
    stream: Switch,
    stream_options: Option<&'a RawValue>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct StreamOptions {
    pub include_usage: Switch,
    pub continuous_usage_stats: Switch,
    /// Ours: each chunk says when the simulation produced it.
    pub include_due_time: Switch,
}

/// A request, checked.
#[derive(Debug)]
pub struct Order {
    pub endpoint: Endpoint,
    pub prompts: Vec<Asked>,
    /// Outputs for each prompt.
    pub n: usize,
    pub priority: i32,
    /// Prompts share nothing with those of another salt.
    pub salt: u64,
    /// The client's own name for it.
    pub id: Option<String>,
    /// What the `session` router goes by.
    pub session: Option<Arc<str>>,
    pub returns_token_ids: bool,
    /// None for a whole reply.
    pub stream: Option<StreamOptions>,
}

#[derive(Debug)]
pub struct Asked {
    pub prompt: Arc<Prompt>,
    pub output_length: u32,
    /// The reply ends by itself, not at a limit.
    pub stops: bool,
}

impl Order {
    pub fn choices(&self) -> usize {
        self.prompts.len() * self.n
    }

    /// Counted once for each choice, as are `output_tokens`.
    pub fn prompt_tokens(&self) -> usize {
        self.prompts.iter().map(|asked| asked.prompt.tokens.len()).sum::<usize>() * self.n
    }

    pub fn output_tokens(&self) -> usize {
        self.prompts.iter().map(|asked| asked.output_length as usize).sum::<usize>() * self.n
    }
}

fn too_many_choices() -> ApiError {
    let message = format!("n must be at least 1, and n times the prompts at most {MOST_CHOICES}.");
    ApiError::bad_value("n", message)
}

fn too_many_tokens() -> ApiError {
    let message = format!("All prompts and outputs together exceed {MOST_TOKENS} tokens.");
    ApiError::bad_value("n", message)
}

pub fn required<'a>(field: Option<&'a RawValue>, param: &str) -> Result<&'a RawValue, ApiError> {
    field.ok_or_else(|| ApiError::malformed(Some(param), format!("{param} is required.")))
}

impl Model {
    pub(super) fn reader<'a>(
        &'a self,
        param: &'static str,
        context: u32,
        still_wanted: StillWanted<'a>,
    ) -> PromptReader<'a> {
        PromptReader {
            tokenizer: &self.tokenizer,
            context,
            param,
            still_wanted,
            tokens: Vec::new(),
        }
    }
}

impl<'a> Body<'a> {
    pub fn read(bytes: &'a [u8], model: &Model) -> Result<Self, ApiError> {
        let body: Self = json::read_body(bytes)?;
        match body.model.as_ref().filter(|&asked| !asked.is_empty() && *asked != model.name) {
            Some(asked) => Err(ApiError::unknown_model(asked, &model.name)),
            None => Ok(body),
        }
    }

    pub fn order(
        self,
        endpoint: Endpoint,
        api: &Api,
        context: u32,
        still_wanted: StillWanted<'_>,
    ) -> Result<Order, ApiError> {
        let reader = api.model.reader(endpoint.prompt_field(), context, still_wanted);
        let prompts = match endpoint {
            Endpoint::Chat => vec![self.chat_prompt(reader)?],
            Endpoint::Completions => self.prompts(reader)?,
            Endpoint::Responses => vec![self.responses_prompt(reader)?],
        };
        let n = self.n.filter(|_| endpoint != Endpoint::Responses).map_or(1, |n| n.0);
        let n = usize::try_from(n).unwrap_or(0);
        if n == 0 || n.saturating_mul(prompts.len()) > MOST_CHOICES {
            return Err(too_many_choices());
        }
        let options = self.stream_options.map(|raw| json::read_object(raw, "stream_options"));
        let options: StreamOptions = options.transpose()?.unwrap_or_default();
        if options != StreamOptions::default() && !self.stream.0 {
            let message = "stream_options needs stream: true.";
            return Err(ApiError::bad_value("stream_options", message));
        }
        let asked = prompts.into_iter().map(|tokens| self.ask(tokens, endpoint, api, context));
        let priority = self.priority.map_or(0, |priority| priority.0);
        let order = Order {
            endpoint,
            prompts: asked.collect::<Result<_, _>>()?,
            n,
            priority: priority.clamp(i32::MIN.into(), i32::MAX.into()) as i32,
            salt: self.cache_salt.map_or(0, |salt| xxh3_64_with_seed(salt.as_bytes(), 1)),
            id: self.request_id.and_then(|id| json::read(id, "request_id").ok()),
            session: None,
            returns_token_ids: self.return_token_ids.0,
            stream: self.stream.0.then_some(options),
        };
        if order.prompt_tokens() + order.output_tokens() > MOST_TOKENS {
            return Err(too_many_tokens());
        }
        Ok(order)
    }

    pub fn chat_prompt(&self, mut reader: PromptReader<'_>) -> Result<Vec<Token>, ApiError> {
        let messages = required(self.messages, reader.param)?;
        self.tools.into_iter().try_for_each(|tools| reader.as_json(tools))?;
        reader.messages(messages)?;
        if self.add_generation_prompt != Some(Switch(false)) {
            reader.open_reply()?;
        }
        Ok(reader.tokens)
    }

    /// The tokens that a chat of the same messages has.
    fn responses_prompt(&self, mut reader: PromptReader<'_>) -> Result<Vec<Token>, ApiError> {
        if self.previous_response_id.is_some() {
            let message = "No response is stored. Send the earlier turns in input.";
            return Err(ApiError::new(StatusCode::NOT_FOUND, message).of("previous_response_id"));
        }
        let input = required(self.input, reader.param)?;
        self.tools.into_iter().try_for_each(|tools| reader.as_json(tools))?;
        if self.instructions.is_some() {
            reader.message("system", self.instructions, None)?;
        }
        if is_text(input) {
            reader.message("user", self.input, None)
        } else {
            reader.messages(input)
        }?;
        reader.open_reply()?;
        Ok(reader.tokens)
    }

    /// Text, token ids, or a list of either.
    fn prompts(&self, mut reader: PromptReader<'_>) -> Result<Vec<Vec<Token>>, ApiError> {
        let (prompt, mut prompts) = (required(self.prompt, reader.param)?, Vec::new());
        let mut add = |one: &RawValue| {
            if is_text(one) { reader.text(one) } else { reader.token_ids(one) }?;
            prompts.push(std::mem::take(&mut reader.tokens));
            if prompts.len() > MOST_CHOICES {
                Err(too_many_choices())
            } else if prompts.iter().map(Vec::len).sum::<usize>() > MOST_TOKENS {
                Err(too_many_tokens())
            } else {
                Ok(())
            }
        };
        match prompt.get().strip_prefix('[') {
            Some(items) if items.trim_start().starts_with(['"', '[']) => {
                json::for_each(prompt, "prompt", add)?;
            }
            None if !is_text(prompt) => {
                return Err(json::expected(
                    "a string, a list of token ids, or a list of either",
                    "prompt",
                ));
            }
            _ => add(prompt)?,
        }
        Ok(prompts)
    }

    fn ask(
        &self,
        tokens: Vec<Token>,
        endpoint: Endpoint,
        api: &Api,
        context: u32,
    ) -> Result<Asked, ApiError> {
        if tokens.is_empty() {
            return Err(ApiError::bad_value(endpoint.prompt_field(), "The prompt is empty."));
        }
        let room = context - tokens.len() as u32;
        let least = self.min_tokens.map_or(0, |least| least.0.clamp(0, u32::MAX.into()) as u32);
        let default = (endpoint == Endpoint::Completions).then_some(COMPLETION_TOKENS);
        let (output_length, stops) = match self.limit(endpoint, context)?.or(default) {
            Some(limit) if least > limit => {
                let message = format!("min_tokens is {least}, more than max_tokens, {limit}.");
                return Err(ApiError::bad_value("min_tokens", message));
            }
            Some(limit) => (limit.min(room), false),
            None if self.ignore_eos.0 => (room, false),
            None => {
                let natural = api.model.reply_tokens.max(least);
                (natural.min(room), natural <= room)
            }
        };
        Ok(Asked { prompt: api.hold(tokens)?, output_length, stops })
    }

    fn limit(&self, endpoint: Endpoint, context: u32) -> Result<Option<u32>, ApiError> {
        let (param, limit) = match (endpoint, self.max_completion_tokens) {
            (Endpoint::Responses, _) => ("max_output_tokens", self.max_output_tokens),
            (_, Some(limit)) => ("max_completion_tokens", Some(limit)),
            (_, None) => ("max_tokens", self.max_tokens),
        };
        let Some(Whole(limit)) = limit else { return Ok(None) };
        let within = u32::try_from(limit).ok().filter(|limit| (1..=context).contains(limit));
        let message =
            || format!("{param} is {limit}; it must be from 1 to max_model_len, {context}.");
        within.map(Some).ok_or_else(|| ApiError::bad_value(param, message()))
    }
}
