"""Tokens that carry text to a model, which embeds it in its own way.

A backbone's tokens would not do. They lose case or characters, and they do not say where the
response begins, which a long text and a template of several parts need.
"""

import json
import re
import warnings
from typing import Any, NamedTuple

import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from pluralrm import text
from pluralrm.errors import InputError

_PAD, _BETWEEN, _START, _CHAT = "<|pluralrm pad|>", "<|pluralrm response|>", "\ufdd0", "\ufdd1"
_MOST_WORDS = 40_000


class Exchange(NamedTuple):
    """A prompt and a response. Where the tokens do not part them, all is in the response."""

    prompt: str | None
    response: str


def tokenizer(backbone: Any) -> Any:
    """Return a tokenizer that loses nothing, and needs about as many tokens as the backbone's."""
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    known = backbone.batch_decode([[i] for i in range(min(len(backbone), _MOST_WORDS))])
    words = {word for token in known if (word := token.strip().removeprefix("##")).isalpha()}
    forms = {space + form for w in words for form in (w, w.capitalize()) for space in ("", " ")}
    start, *pieces = (as_bytes.pre_tokenize_str(form)[0][0] for form in [_START, *sorted(forms)])
    # No text gives _BETWEEN, since bytes are spelled without spaces. The marks come last, where
    # other tokenizers have no token that begins a text.
    vocabulary = dict.fromkeys([_PAD, *sorted(as_bytes.alphabet()), *pieces, start, _BETWEEN])
    core = Tokenizer(models.Unigram([(piece, -1.0) for piece in vocabulary], None, False))
    core.normalizer, core.pre_tokenizer = normalizers.Prepend(_START), as_bytes
    core.decoder = decoders.ByteLevel()
    core.post_processor = processors.TemplateProcessing(
        single="$A",
        pair="$A between $B",
        special_tokens=[{"id": "between", "ids": [len(vocabulary) - 1], "tokens": [_BETWEEN]}],
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        pad_token=_PAD,
        eos_token=_PAD,
        model_input_names=["input_ids", "attention_mask"],
        chat_template=_CHAT + "{{ messages | tojson }}",
        clean_up_tokenization_spaces=False,
    )


def read(carrier: Any, ids: list[int]) -> Exchange:
    """Return what `tokenizer` was given: a chat, a pair of texts, or one text."""
    between = carrier.convert_tokens_to_ids(_BETWEEN)
    if ids and ids[0] not in (between - 1, between):
        raise InputError(
            "these tokens are another tokenizer's, or were cut on the left: use the folder's "
            "own tokenizer, or for a policy's tokens save the folder with tokenizer=POLICY"
        )

    def decode(part: list[int]) -> str:
        spelled: str = carrier.backend_tokenizer.decode(part, skip_special_tokens=False)
        return spelled.removeprefix(_START).replace(_PAD + _START, _PAD)

    if between in ids:
        at = ids.index(between)
        return Exchange(decode(ids[:at]), decode(ids[at + 1 :]))
    if not (whole := decode(ids)).startswith(_CHAT):
        return Exchange(None, whole)
    try:
        messages = json.JSONDecoder().raw_decode(whole, len(_CHAT))[0]
    except ValueError:
        raise InputError(
            f"a chat was cut at {len(ids)} tokens, so the end of its response is lost: tokenize "
            "without truncation or with a larger max_length. The model takes any length"
        ) from None
    return Exchange(*text.split(None, messages))


def frame(policy: Any) -> tuple[str, str]:
    """Return what a policy's chat template writes before and after a user's only message."""
    try:
        chat: str = policy.apply_chat_template(
            [{"role": "user", "content": _CHAT}], add_generation_prompt=True, tokenize=False
        )
    except Exception as error:  # a template raises whatever it likes
        raise InputError(f"{policy.name_or_path} has no usable chat template: {error}") from error
    before, _, after = chat.partition(_CHAT)
    if not after.strip():
        raise InputError(f"the chat template of {policy.name_or_path} marks no response")
    return before, after


def read_policy(policy: Any, ids: list[int]) -> Exchange:
    """Return the user's message and the response in a policy's own tokens."""

    def decode(part: list[int]) -> str:
        return str(policy.decode(part, clean_up_tokenization_spaces=False))

    # The template's text must lose what the tokens have lost.
    before, after = (
        decode(policy.encode(t, add_special_tokens=False)).strip() for t in frame(policy)
    )
    opening, began, rest = decode(ids).partition(before) if before else ("", " ", decode(ids))
    prompt, parted, response = rest.partition(after)
    specials = [t.content for t in policy.added_tokens_decoder.values() if t.special]
    marks = re.compile("|".join(map(re.escape, specials)))
    if not began or not parted or marks.sub("", opening).strip():
        raise InputError(
            f"{decode(ids)!r:.80} is not one user's message and a response in the policy's chat "
            "template: for other chats, save the folder without tokenizer=, or call Reward"
        )
    if after in response:
        warnings.warn("a chat has several turns; all but its first count as response", stacklevel=1)
    return Exchange(prompt.strip(), marks.sub("", response).strip())
