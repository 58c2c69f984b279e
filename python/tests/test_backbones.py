"""Each kind of model is embedded as its own library runs it. The small ones are random."""

import json

import pytest
import tokenizers
import torch
import transformers
from helpers import WORDS

from pluralrm import Embedder, InputError, text
from pluralrm.embedder import mismatch

PROMPTS, RESPONSES = ["why tea", "how the a tea why"], ["Thanks gladly", "no"]
TEXTS = [f"{prompt}\n\n{response}" for prompt, response in zip(PROMPTS, RESPONSES, strict=True)]
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<turn>", "<end>"]
SIZE = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 3}
SIZE |= {"num_attention_heads": 2, "max_position_embeddings": 34, "pad_token_id": 1}
SIZE |= {"initializer_range": 0.3}
DECODER = SIZE | {"num_key_value_heads": 2, "head_dim": 8, "bos_token_id": 0, "eos_token_id": 2}
CHAT = "{{ bos_token }}{% for m in messages %}<turn>{{ m.role }} {{ m.content }}<end>{% endfor %}"


def save(folder, kind, config, chat=None):
    """Save a random model. A tokenizer with a chat template adds only the first token."""
    vocabulary = {word: i for i, word in enumerate([*SPECIAL, *WORDS])}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.add_special_tokens(SPECIAL)
    words.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A" if chat else "<s> $A </s>",
        pair="<s> $A </s> $B:1 </s>:1",
        special_tokens=[("<s>", 0), ("</s>", 2)],
    )
    segments = ["token_type_ids"] * (config.model_type == "bert")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=words,
        **{"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "sep_token": "</s>"},
        model_input_names=["input_ids", "attention_mask", *segments],
        chat_template=chat,
    )
    torch.manual_seed(0)
    model = kind(config).eval().requires_grad_(False)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def chat_ids(tokenizer, prompt, response):
    turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": response}]
    return tokenizer.apply_chat_template(turns, return_tensors="pt", return_dict=True)["input_ids"]


def embedded(folder, **options):
    """Return the embedder and its vectors, which its recorded recipe must give again."""
    embedder = Embedder(folder, **{"pooling": "own"} | options)
    vectors = embedder(PROMPTS, RESPONSES)
    again = Embedder.for_settings(embedder.settings, folder)
    assert again.settings == embedder.settings
    torch.testing.assert_close(again(PROMPTS, RESPONSES), vectors)
    return embedder, vectors


@pytest.mark.parametrize("padding", ["<pad>", "<end>"])
def test_a_reward_model_s_own_head_gives_its_logit(padding, tmp_path):
    config = transformers.LlamaConfig(**DECODER | {"pad_token_id": SPECIAL.index(padding)})
    model, tokenizer = save(tmp_path, transformers.LlamaForSequenceClassification, config, CHAT)
    want = [
        model(chat_ids(tokenizer, *pair)).logits for pair in zip(PROMPTS, RESPONSES, strict=True)
    ]
    torch.testing.assert_close(model.score(embedded(tmp_path)[1]), torch.cat(want))
    torch.testing.assert_close(embedded(tmp_path, pooling="layers")[1][:, -2:], torch.cat(want))


@pytest.mark.parametrize("pictures", [False, True])
def test_gemma_3_is_read_at_the_end_of_its_own_template(pictures, tmp_path):
    kind, config = transformers.Gemma3ForCausalLM, transformers.Gemma3TextConfig(**DECODER)
    if pictures:
        vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
        vision |= {"num_attention_heads": 1, "image_size": 8, "patch_size": 4}
        kind = transformers.Gemma3ForConditionalGeneration
        config = transformers.Gemma3Config(
            text_config=config, vision_config=vision, mm_tokens_per_image=4
        )
    model, tokenizer = save(tmp_path, kind, config, CHAT)
    ids = chat_ids(tokenizer, PROMPTS[0], RESPONSES[0])
    states = model(ids, output_hidden_states=True).hidden_states
    torch.testing.assert_close(embedded(tmp_path)[1][0], states[-1][0, -1])
    norm = getattr(model.model, "language_model", model.model).norm
    torch.testing.assert_close(embedded(tmp_path, layer=2)[1][0], norm(states[2])[0, -1])


def test_another_chat_model_gets_its_template_on_request(tmp_path):
    save(tmp_path, transformers.LlamaForCausalLM, transformers.LlamaConfig(**DECODER), CHAT)
    assert Embedder(tmp_path).template == "{prompt}\n\n{response}"
    want = "<turn>user {prompt}<end><turn>assistant {response}<end>"
    assert Embedder(tmp_path, template="chat").template == want


def test_a_cross_encoder_s_own_head_gives_its_logit(tmp_path):
    config = transformers.BertConfig(**SIZE)
    model, tokenizer = save(tmp_path, transformers.BertForSequenceClassification, config)
    want = model(**tokenizer(PROMPTS, RESPONSES, padding=True, return_tensors="pt")).logits
    got = model.classifier(model.bert.pooler(embedded(tmp_path)[1][:, None]))
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(embedded(tmp_path, pooling="layers")[1][:, -2:], want)
    with pytest.raises(InputError, match="has no chat template"):
        Embedder(tmp_path, template="chat")


def test_a_layer_is_recorded(tmp_path):
    folder = tmp_path / "bert"
    model, tokenizer = save(folder, transformers.BertModel, transformers.BertConfig(**SIZE))
    states = model(**tokenizer(TEXTS[:1], return_tensors="pt"), output_hidden_states=True)
    embedder, vectors = embedded(folder, layer=1)
    torch.testing.assert_close(vectors[0], states.hidden_states[1][0].mean(0))
    assert mismatch(embedder.settings, Embedder(folder, layer=3).settings) == "pooling"


def test_roberta_reads_two_tokens_fewer_than_it_has_positions(tmp_path):
    save(tmp_path, transformers.RobertaModel, transformers.RobertaConfig(**SIZE))
    embedder = Embedder(tmp_path)
    assert embedder.max_tokens == 32
    released = Embedder.for_settings(embedder.settings | {"max_tokens": "34"}, tmp_path)
    long = ["why " * 50], ["tea"]
    torch.testing.assert_close(released(*long), embedder(*long))


def test_missing_weights_are_not_made_up(tmp_path):
    save(tmp_path, transformers.BertModel, transformers.BertConfig(**SIZE))
    transformers.BertConfig(**SIZE | {"num_hidden_layers": 4}).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="lacks 16 weights"):
        Embedder(tmp_path)


def sentence_encoder(folder, t5=False, dense=False, prompt=None, lower=False, cut=None, **pooling):
    from sentence_transformers import SentenceTransformer, models

    if t5:
        size = {"vocab_size": 32, "d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2}
        save(folder / "base", transformers.T5EncoderModel, transformers.T5Config(**size))
    else:
        save(folder / "base", transformers.BertModel, transformers.BertConfig(**SIZE))
    first = models.Transformer(str(folder / "base"), max_seq_length=24, do_lower_case=lower)
    modules = [first, models.Pooling(16, **pooling), *[models.Dense(16, 16)] * dense]
    prompts = {"prompts": {"task": prompt}, "default_prompt_name": "task"} if prompt else {}
    SentenceTransformer(
        modules=[*modules, models.Normalize()], device="cpu", truncate_dim=cut, **prompts
    ).save(str(folder), create_model_card=False)
    return SentenceTransformer(str(folder), device="cpu")


@pytest.mark.parametrize(
    ("options", "pooling"),
    [
        ({"pooling_mode": "cls"}, "cls"),
        ({"pooling_mode": "lasttoken"}, "last-token"),
        ({"pooling_mode": "max"}, "max+modules"),
        ({"prompt": "system : "}, "mean"),
        ({"prompt": "system : ", "include_prompt": False}, "mean+modules"),
        ({"dense": True, "pooling_mode": "cls"}, "cls+modules"),
        ({"t5": True}, "mean"),
        ({"t5": True, "dense": True}, "mean+modules"),
        ({"lower": True}, None),
        ({"cut": 8}, None),
    ],
    ids=str,
)
def test_a_sentence_encoder_matches_its_library(options, pooling, tmp_path):
    library = sentence_encoder(tmp_path, **options)
    embedder, vectors = embedded(tmp_path)
    torch.testing.assert_close(vectors, library.encode(TEXTS, convert_to_tensor=True))
    assert embedder.max_tokens == 24
    assert pooling in (None, embedder.settings["pooling"])
    assert embedded(tmp_path, pooling=None)[0].settings["pooling"] == "layers"


def test_a_recipe_says_whether_the_dense_layer_ran(tmp_path):
    library = sentence_encoder(tmp_path, dense=True, prompt="system : ")
    served = {"pooling": "mean", "template": "{prompt}\n\n{response}", "normalized": "true"}
    want = library.encode(TEXTS, prompt="", convert_to_tensor=True)
    embedder = Embedder.for_settings(served, tmp_path)
    torch.testing.assert_close(embedder(PROMPTS, RESPONSES), want)
    assert mismatch(served, embedder.settings) is None

    # The first release left out the default prompt and the dense layer.
    released = served | {"max_tokens": "24"}
    states = library.encode(TEXTS, prompt="", output_value="token_embeddings")
    want = torch.nn.functional.normalize(torch.stack([each.mean(0) for each in states]))
    torch.testing.assert_close(Embedder.for_settings(released, tmp_path)(PROMPTS, RESPONSES), want)
    assert mismatch(released, embedder.settings) == "pooling"


def test_the_older_spelling_of_a_pooling_is_read(tmp_path):
    save(tmp_path, transformers.BertModel, transformers.BertConfig(**SIZE))
    (tmp_path / "1_Pooling").mkdir()
    flags = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(flags))
    assert Embedder(tmp_path, pooling="own").pooling == "cls"
    with pytest.raises(InputError, match=r"trained with the pooling 'mean\+modules'"):
        Embedder.for_settings({"pooling": "mean+modules", "max_tokens": "24"}, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "limit"),
    [("sentence-transformers/all-MiniLM-L6-v2", 256), ("intfloat/e5-small-v2", 512)],
)
def test_a_real_sentence_encoder_matches_its_library(name, limit):
    from sentence_transformers import SentenceTransformer

    prompts, responses = ["Is tea good?", "차가 좋아요? 🙂"], ["Yes, with milk.", "네."]
    embedder = Embedder(name, pooling="own")
    assert (embedder.pooling, embedder.normalized, embedder.max_tokens) == ("mean", True, limit)
    texts = [f"{p}\n\n{r}" for p, r in zip(prompts, responses, strict=True)]
    want = SentenceTransformer(name, device="cpu").encode(texts, convert_to_tensor=True)
    torch.testing.assert_close(embedder(prompts, responses), want)
    yes, no = embedder(["Tell me more. " * 500] * 2, ["Gladly.", "Go away."])
    assert (yes - no).norm() > 0.01


@pytest.mark.slow
def test_a_real_cross_encoder_s_own_head_gives_its_logit():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    want = model(**tokenizer(PROMPTS, RESPONSES, padding=True, return_tensors="pt")).logits
    got = model.classifier(model.bert.pooler(embedded(name)[1][:, None]))
    torch.testing.assert_close(got, want, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_a_real_chat_template_gives_the_tokens_of_its_library():
    embedder = Embedder("HuggingFaceTB/SmolLM2-135M-Instruct", template="chat", layer=1)
    tokenizer = embedder._backbone.tokenizer
    ours = text.render(embedder.template, "Is {tea} good?", "Yes.")
    assert [tokenizer(ours.text)["input_ids"]] == chat_ids(
        tokenizer, "Is {tea} good?", "Yes."
    ).tolist()
