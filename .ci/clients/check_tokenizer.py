"""With --tokenizer, counts are the tokenizer's own, and a quoted reply hits the cache."""

import openai
from huggingface_hub import hf_hub_download
from server import Server
from tokenizers import Tokenizer

PROMPT = "Antidisestablishmentarianism, naïvely tokenised: 模型 costs $1,234.56"

path = hf_hub_download("openai-community/gpt2", "tokenizer.json")
tokenizer = Tokenizer.from_file(path)
flags = ("--tokenizer", path, "--model", "gpt2")
with Server({"engine": {"block_size": 1}}, *flags) as server:
    transport = openai.DefaultHttpxClient(trust_env=False)
    api = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", http_client=transport)
    first = api.completions.create(model="gpt2", prompt=PROMPT, max_tokens=200)
    assert first.usage and first.usage.prompt_tokens == len(tokenizer.encode(PROMPT))
    ids = tokenizer.encode(PROMPT + first.choices[0].text).ids
    assert len(ids) == first.usage.total_tokens
    second = api.completions.create(model="gpt2", prompt=ids, max_tokens=1)
    assert second.usage and second.usage.prompt_tokens_details
    assert second.usage.prompt_tokens_details.cached_tokens == len(ids) - 1
    text = (PROMPT + "\n  and so on. ") * 5000
    long = transport.post(f"{server.url}/tokenize", json={"prompt": text}).json()["tokens"]
    assert long == tokenizer.encode(text).ids
    assert transport.post(f"{server.url}/detokenize", json={"tokens": long}).json() == {
        "prompt": text
    }
print("GPT-2's tokenizer: ok")
