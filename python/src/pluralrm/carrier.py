"""Tokens that carry text to a model, which embeds it in its own way.

A backbone's tokens would not do. They lose case or characters, and they do not say where the
response begins, which a long text and a template of several parts need.
"""

import json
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
            "own tokenizer"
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
