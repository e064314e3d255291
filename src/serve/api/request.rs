//! From a request's body to the prompts that it asks about. Fields that only steer sampling are
//! accepted and ignored, since the text of a reply means nothing.

use serde::Deserialize;
use serde_json::Value;

use super::error::ApiError;
use super::{Endpoint, Model};
use crate::serve::tokens::{Token, Tokenizer, marker};

/// The most outputs of one request: its prompts times `n`.
const MOST_CHOICES: usize = 128;
/// The most tokens in all of them, prompts included.
const MOST_TOKENS: usize = 1 << 23;
/// OpenAI's `max_tokens` for a completion that gives none.
const COMPLETION_TOKENS: u32 = 16;

#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Body {
    model: Option<String>,
    messages: Option<Vec<ChatMessage>>,
    tools: Option<Value>,
    prompt: Option<Prompt>,
    max_tokens: Option<Whole>,
    max_completion_tokens: Option<Whole>,
    min_tokens: Option<Whole>,
    ignore_eos: Option<bool>,
    n: Option<Whole>,
    priority: Option<Whole>,
    cache_salt: Option<String>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
}

/// Clients whose language has one kind of number send `2.0`, and shell scripts `"2"`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct Whole(i64);

impl TryFrom<Value> for Whole {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let whole = number.filter(|number| number.fract() == 0.0);
        whole.map(|number| Self(number as i64)).ok_or("expected a whole number")
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a message with a role and content")]
struct ChatMessage {
    role: String,
    content: Option<ChatContent>,
    tool_calls: Option<Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of content parts")]
enum ChatContent {
    Text(String),
    Parts(Vec<serde_json::Map<String, Value>>),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, a list of token ids, or a list of either")]
enum Prompt {
    Text(String),
    Tokens(Vec<Token>),
    Texts(Vec<String>),
    TokenLists(Vec<Vec<Token>>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct StreamOptions {
    pub include_usage: Option<bool>,
    pub continuous_usage_stats: Option<bool>,
    /// Ours: each chunk says when the simulation produced it.
    pub include_due_time: Option<bool>,
}

/// A request, checked.
#[derive(Debug)]
pub struct Order {
    pub prompts: Vec<Asked>,
    /// Outputs for each prompt.
    pub n: usize,
    pub priority: i32,
    /// Prompts share nothing with those of another salt.
    pub salt: Option<String>,
    /// None for a whole reply.
    pub stream: Option<StreamOptions>,
}

#[derive(Debug)]
pub struct Asked {
    pub tokens: Vec<Token>,
    pub output_length: u32,
    /// The reply ends by itself, not at a limit.
    pub stops: bool,
}

impl Order {
    /// Those of all its choices, prompts included.
    pub fn tokens(&self) -> usize {
        let each =
            self.prompts.iter().map(|asked| asked.tokens.len() + asked.output_length as usize);
        each.sum::<usize>() * self.n
    }
}

pub fn read(
    bytes: &[u8],
    endpoint: Endpoint,
    model: &Model,
    context: u32,
) -> Result<Order, ApiError> {
    let body = parse(bytes)?;
    if let Some(asked) =
        body.model.as_ref().filter(|&asked| !asked.is_empty() && *asked != model.name)
    {
        return Err(ApiError::unknown_model(asked, &model.name));
    }
    let prompts = match endpoint {
        Endpoint::Chat => vec![body.chat_prompt(&model.tokenizer)?],
        Endpoint::Completions => body.prompts(&model.tokenizer)?,
    };
    let n = usize::try_from(body.n.map_or(1, |n| n.0)).unwrap_or(0);
    if n == 0 || n.saturating_mul(prompts.len()) > MOST_CHOICES {
        let message =
            format!("n must be at least 1, and n times the prompts at most {MOST_CHOICES}.");
        return Err(ApiError::bad_value("n", message));
    }
    if body.stream_options.unwrap_or_default() != StreamOptions::default()
        && body.stream != Some(true)
    {
        return Err(ApiError::bad_value("stream_options", "stream_options needs stream: true."));
    }
    let asked = prompts.into_iter().map(|tokens| body.ask(tokens, endpoint, model, context));
    let order = Order {
        prompts: asked.collect::<Result<_, _>>()?,
        n,
        priority: body.priority.map_or(0, |it| it.0.clamp(i32::MIN.into(), i32::MAX.into()) as i32),
        stream: (body.stream == Some(true)).then(|| body.stream_options.unwrap_or_default()),
        salt: body.cache_salt,
    };
    if order.tokens() > MOST_TOKENS {
        let message = format!("All prompts and outputs together exceed {MOST_TOKENS} tokens.");
        return Err(ApiError::bad_value("n", message));
    }
    Ok(order)
}

fn parse(bytes: &[u8]) -> Result<Body, ApiError> {
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(ApiError::malformed(None, "The body must be a JSON object."));
    }
    let not_json = |error| ApiError::malformed(None, format!("The body is not JSON: {error}."));
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let body = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let (param, error) = (error.path().to_string(), error.into_inner());
        if !error.is_data() {
            return not_json(error);
        }
        let why: String = error.to_string().chars().take(300).collect();
        ApiError::malformed(Some(&param), format!("{param}: {why}."))
    })?;
    reader.end().map_err(not_json)?;
    Ok(body)
}

fn encode(tokenizer: &Tokenizer, text: &str, tokens: &mut Vec<Token>) -> Result<(), ApiError> {
    let failed = |why| ApiError::bad_value("prompt", format!("The tokenizer failed: {why}."));
    tokenizer.encode(text, tokens).map_err(failed)
}

impl Body {
    /// Each message is its role's marker, its content and an end marker; the marker of the
    /// assistant then opens the reply. A follow-up turn thus starts with the turn before it.
    fn chat_prompt(&self, tokenizer: &Tokenizer) -> Result<Vec<Token>, ApiError> {
        let messages = self.messages.as_ref();
        let messages = messages
            .ok_or_else(|| ApiError::malformed(Some("messages"), "messages is required."))?;
        if messages.is_empty() {
            return Err(ApiError::bad_value("messages", "messages must not be empty."));
        }
        let mut tokens = Vec::new();
        let json = |value: &Value, tokens: &mut _| encode(tokenizer, &value.to_string(), tokens);
        self.tools.iter().try_for_each(|tools| json(tools, &mut tokens))?;
        for message in messages {
            tokens.push(marker(&message.role));
            match &message.content {
                None => {}
                Some(ChatContent::Text(text)) => encode(tokenizer, text, &mut tokens)?,
                Some(ChatContent::Parts(parts)) => {
                    for part in parts {
                        match part.get("text") {
                            Some(Value::String(text)) => encode(tokenizer, text, &mut tokens)?,
                            _ => tokens.push(marker(&Value::from(part.clone()).to_string())),
                        }
                    }
                }
            }
            message.tool_calls.iter().try_for_each(|calls| json(calls, &mut tokens))?;
            tokens.push(marker("<end>"));
        }
        tokens.push(marker("assistant"));
        Ok(tokens)
    }

    fn prompts(&self, tokenizer: &Tokenizer) -> Result<Vec<Vec<Token>>, ApiError> {
        let tokens_of = |text: &String| {
            let mut tokens = Vec::new();
            encode(tokenizer, text, &mut tokens).map(|()| tokens)
        };
        match &self.prompt {
            None => Err(ApiError::malformed(Some("prompt"), "prompt is required.")),
            Some(Prompt::Text(text)) => Ok(vec![tokens_of(text)?]),
            Some(Prompt::Tokens(tokens)) => Ok(vec![tokens.clone()]),
            Some(Prompt::Texts(texts)) => texts.iter().map(tokens_of).collect(),
            Some(Prompt::TokenLists(lists)) => Ok(lists.clone()),
        }
    }

    fn ask(
        &self,
        tokens: Vec<Token>,
        endpoint: Endpoint,
        model: &Model,
        context: u32,
    ) -> Result<Asked, ApiError> {
        let length = tokens.len();
        let param = if endpoint == Endpoint::Chat { "messages" } else { "prompt" };
        if length == 0 {
            return Err(ApiError::bad_value(param, "The prompt is empty."));
        } else if length >= context as usize {
            let message = format!(
                "This model's maximum context length is {context} tokens. The prompt has \
                 {length}, which leaves no room for output."
            );
            return Err(ApiError::bad_value(param, message));
        }
        let room = context - length as u32;
        let least = self.min_tokens.map_or(0, |least| least.0.clamp(0, u32::MAX.into()) as u32);
        let default = (endpoint == Endpoint::Completions).then_some(COMPLETION_TOKENS);
        let (output_length, stops) = match self.limit(context)?.or(default) {
            Some(limit) if least > limit => {
                let message = format!("min_tokens is {least}, more than max_tokens, {limit}.");
                return Err(ApiError::bad_value("min_tokens", message));
            }
            Some(limit) => (limit.min(room), false),
            None if self.ignore_eos == Some(true) => (room, false),
            None => {
                let natural = model.reply_tokens.max(least);
                (natural.min(room), natural <= room)
            }
        };
        Ok(Asked { tokens, output_length, stops })
    }

    fn limit(&self, context: u32) -> Result<Option<u32>, ApiError> {
        let (param, limit) = match (self.max_completion_tokens, self.max_tokens) {
            (Some(Whole(limit)), _) => ("max_completion_tokens", limit),
            (None, Some(Whole(limit))) => ("max_tokens", limit),
            (None, None) => return Ok(None),
        };
        let within = u32::try_from(limit).ok().filter(|limit| (1..=context).contains(limit));
        let message =
            || format!("{param} is {limit}; it must be from 1 to max_model_len, {context}.");
        within.map(Some).ok_or_else(|| ApiError::bad_value(param, message()))
    }
}
