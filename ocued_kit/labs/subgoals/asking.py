"""Asking a language model for paths. Its reply is only ever read as `Graph.from_text` reads."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

from ocued_kit.arguments import whole
from ocued_kit.envs import kitchen
from ocued_kit.errors import KitError
from ocued_kit.evaluation.levels import one_level
from ocued_kit.labs.subgoals.graph import Graph
from ocued_kit.labs.subgoals.predicates import GOAL, PREDICATES

MAX_TRIES = 10
MAX_TOKENS = 16_000  # A reply is a few lines, but what a model thinks before it counts too.
MAX_TIMEOUT, PAUSE = 3600, 2  # Seconds. The pause is for a server that says it is busy.
SHORTEST_SECRET = 8  # A shorter key, such as "x", is a stand-in that ordinary text may hold.
BAD_REQUEST = (400, 422)
WORTH_RETRYING = (408, 409, 429)  # And any fault of the server's own.


def prompt(level: Any, paths: int = 3) -> str:
    """What the model is told about a level, which is given as to `evaluate`."""
    level = one_level(kitchen.Kitchen(), level)
    meanings = "\n".join(f"{name} means that {meaning}." for name, meaning in PREDICATES.items())
    return f"""Two chefs make onion soup. They put three onions into a pot, wait for it to cook,
fetch the soup with a plate, and serve it at the hatch. In this map of their kitchen, W is a
counter, O an onion pile, B a plate pile, P a pot, X the hatch and A a chef.

{level.to_text().rstrip()}

{kitchen.analyse(level)}

{meanings}

Write {paths} different paths of sub-goals from an empty pot to a served soup, one on each line.
Use only these names, spelled exactly so: {", ".join(PREDICATES)}.
Use no name twice in a path, end each path with {GOAL}, and write nothing else.
This path has the right form, but is too short: Holding(onion) -> {GOAL}"""


def ask(
    level: Any,
    address: str,
    model: str,
    key: str | None = None,
    *,
    paths: int = 3,
    tries: int = 3,
    timeout: float = 60.0,
) -> Graph:
    """The graph of the paths that `model` suggests, at a server that speaks OpenAI's chat protocol.

    `address` is the server's base URL, which usually ends in `/v1`. Only the `key` given here is
    sent. A reply that cannot be used is sent back with the reason. There are `tries` requests at
    most, and each gives up after `timeout` seconds of silence. A busy server gets the pause that
    it asks for, unless that too is longer than `timeout`.
    """
    _check(address, model, key, timeout)
    tries = whole("tries", tries, 1, MAX_TRIES)
    try:
        import openai
    except ImportError:
        raise KitError("Asking a model needs the extra ocued-kit[openai].") from None

    question = [{"role": "user", "content": prompt(level, paths)}]
    messages: Any = question
    limit: dict[str, Any] = {"max_completion_tokens": MAX_TOKENS}
    secret = (key or "").strip()

    def own_headers(request: Any) -> None:
        """Drop the headers that the client took from the environment, for another server."""
        for name in set(request.headers) - {"host", "accept", "content-type", "content-length"}:
            del request.headers[name]
        request.headers.update({"authorization": f"Bearer {secret}"} if secret else {})

    def hidden(text: str) -> str:
        return text.replace(secret, "(the key)") if len(secret) >= SHORTEST_SECRET else text

    http = openai.DefaultHttpxClient(event_hooks={"request": [own_headers]}, follow_redirects=False)
    client = openai.OpenAI(
        base_url=address.strip(), api_key="unused", timeout=timeout, max_retries=0, http_client=http
    )
    with client:
        for tried in range(1, tries + 1):
            reply = ""
            try:
                answer = client.chat.completions.create(model=model, messages=messages, **limit)
                reply = hidden(_text_of(answer))
                return Graph.from_text(reply)
            except KitError as error:
                problem = str(error)
            except openai.APITimeoutError:
                problem = f"The server did not answer within {timeout:g} seconds."
            except openai.APIConnectionError:
                problem = "The server could not be reached. Check the address."
            except openai.APIStatusError as error:
                body = hidden(error.response.text)[:200]
                problem = f"The server answered {error.status_code}: {body!r}."
                if limit and error.status_code in BAD_REQUEST and "token" in error.response.text:
                    limit = {}  # Some servers do not know its name, or have a lower limit.
                    continue
                if error.status_code < 500 and error.status_code not in WORTH_RETRYING:
                    break
                if (asked := _seconds(error.response.headers.get("retry-after", ""))) > timeout:
                    problem += f" It asks for a pause of {asked:,.0f} seconds. Ask again then."
                    break
                time.sleep(max(PAUSE * tried, asked) * (tried < tries))
            except ValueError:
                problem = "The server's answer is not valid JSON."
            if reply:
                complaint = f"That cannot be used. {problem} Write all the paths again."
                said = {"role": "assistant", "content": reply}
                messages = [*question, said, {"role": "user", "content": complaint}]
    # Raised outside `except`, so that it is not chained to a client's error, which holds the key.
    raise KitError(f"No usable paths after {tried} request(s). {problem}")


def _check(address: Any, model: Any, key: Any, timeout: float) -> None:
    try:
        parts = urlsplit(address.strip())
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (AttributeError, ValueError):
        is_url = False
    if not (is_url and address.strip().isprintable()):
        raise KitError("Give the server's address, with http:// or https://. There is no default.")
    if not (isinstance(model, str) and model.strip()):
        raise KitError("Give the name of a model that the server has.")
    if key and not (isinstance(key, str) and key.isascii() and key.strip().isprintable()):
        raise KitError("The key must be one line of plain text. Copy it again.")
    if not (isinstance(timeout, int | float) and 0 < timeout <= MAX_TIMEOUT):
        raise KitError(f"timeout must be above 0, and {MAX_TIMEOUT:,} seconds at most.")


def _seconds(retry_after: str) -> float:
    """The pause that a `Retry-After` header asks for. It holds either seconds or a date."""
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0


def _text_of(answer: Any) -> str:
    """The model's reply, without its thinking. The client does not check an answer's shape."""
    try:
        choice = answer.choices[0]
        if choice.finish_reason == "length":  # A model that was still thinking has no content.
            raise KitError("The reply was cut off, because it grew too long.")
        return choice.message.content.rpartition("</think>")[2]
    except (AttributeError, LookupError, TypeError):
        raise KitError("The server's answer holds no text from a model.") from None
