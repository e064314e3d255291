"""The openai client talks to the server, and promtool reads its metrics."""

import subprocess
import urllib.request

import openai
from openai.types.chat import ChatCompletionMessageParam
from server import Server

SCENARIO = {"engine": {"block_size": 16, "max_model_len": 4096}}
# vLLM's own names break these two of promtool's naming rules.
VLLM_LINT = ("should not contain ':'", 'should not have "_total" suffix')


def check_chat(client: openai.OpenAI, model: str) -> None:
    messages: list[ChatCompletionMessageParam] = [
        {"role": "system", "content": "Answer in few words. " * 20},
        {"role": "user", "content": "What is paged attention?"},
    ]
    first = client.chat.completions.create(model=model, messages=messages)
    assert first.usage and first.choices[0].finish_reason == "stop"
    messages.append({"role": "assistant", "content": first.choices[0].message.content})
    messages.append({"role": "user", "content": "And why?"})
    *chunks, last = client.chat.completions.create(
        model=model,
        messages=messages,
        max_completion_tokens=12,
        stream=True,
        stream_options={"include_usage": True},
        extra_body={"ignore_eos": True},
    )
    text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert len(text.split()) == 12 and chunks[-1].choices[0].finish_reason == "length"
    assert last.usage and last.usage.prompt_tokens_details
    # The last token of a reply is never computed, so it is in no block.
    quoted = (first.usage.total_tokens - 1) // 16 * 16
    assert last.usage.prompt_tokens_details.cached_tokens == quoted, last.usage


def check_completions(client: openai.OpenAI, model: str) -> None:
    ids = list(range(100))
    whole = client.completions.create(model=model, prompt=ids, max_tokens=5)
    assert whole.usage and whole.usage.total_tokens == 105
    stream = client.completions.create(model=model, prompt="Hello", stream=True)
    assert len(list(stream)) == 16


def check_responses(client: openai.OpenAI, model: str) -> None:
    whole = client.responses.create(model=model, input="Hello", max_output_tokens=5)
    assert len(whole.output_text.split()) == 5 and whole.status == "incomplete"
    # The client builds a message from the events, and fails if one is missing or out of order.
    with client.responses.stream(model=model, input="Hello") as events:
        text = "".join(it.delta for it in events if it.type == "response.output_text.delta")
        final = events.get_final_response()
    assert final.output_text == text and final.usage and final.usage.output_tokens == 128


def check_errors(client: openai.OpenAI, model: str) -> None:
    cases = [("other", [1], 404, "model"), (model, [1] * 4096, 400, "prompt")]
    for name, prompt, status, param in cases:
        try:
            client.completions.create(model=name, prompt=prompt)
        except openai.APIStatusError as error:
            assert (error.status_code, error.param) == (status, param), error
        else:
            raise AssertionError(f"no {status}")


def check_metrics(url: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/metrics") as response:
        text = response.read().decode()
    command = ["promtool", "check", "metrics"]
    checked = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    remarks = (checked.stdout + checked.stderr).splitlines()
    others = [line for line in remarks if not line.endswith(VLLM_LINT)]
    assert checked.returncode in (0, 3) and not others, others
    assert "vllm:num_requests_running" in text


with Server(SCENARIO) as server:
    transport = openai.DefaultHttpxClient(trust_env=False)
    api = openai.OpenAI(base_url=f"{server.url}/v1", api_key="-", http_client=transport)
    served = api.models.list().data[0].id
    check_chat(api, served)
    check_completions(api, served)
    check_responses(api, served)
    check_errors(api, served)
    check_metrics(server.url)
assert server.report["completed_requests"] == 6
print(f"openai {openai.__version__} and promtool: ok")
