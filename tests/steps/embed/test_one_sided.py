"""Models that take only images, or only text."""

import io
import json
import string

import numpy as np
import pytest
from PIL import Image

from shardwright.util.errors import BuildError
from support.clip import TOWER, cosines, tiny_clip
from support.inputs import image, write, write_parquet
from support.search import hits, run_search
from support.tables import read_table

pytestmark = pytest.mark.xdist_group("clip")

IMAGES = [image(n, "PNG") for n in range(3)]
TEXTS = ["a b c", "d", "e f g h i j k l m n"]


def build(project, table, **embed):
    write_parquet(project / "raw/a.parquet", table)
    project.configure(
        source={"format": "parquet", "files": "raw/*.parquet"},
        embed={"model": "model"} | embed,
        output={"format": "lance"},
        max_rejected=1,
    ).build()
    return read_table(project)


def save_dino(folder):
    import transformers

    transformers.set_seed(0)
    config = transformers.Dinov2Config(image_size=32, patch_size=8, **TOWER)
    processor = transformers.BitImageProcessorPil(size={"shortest_edge": 36}, crop_size=32)
    model = transformers.Dinov2Model(config).eval()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor


def save_bert(folder, pooling="mean_tokens"):
    import transformers

    transformers.set_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    config = transformers.BertConfig(vocab_size=len(words), **TOWER)
    model = transformers.BertModel(config, add_pooling_layer=False).eval()
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    modules = [{"type": "x.Transformer", "path": ""}, {"type": "x.Pooling", "path": "1_Pooling"}]
    write(folder / "modules.json", json.dumps(modules))
    write(folder / "1_Pooling/config.json", json.dumps({f"pooling_mode_{pooling}": True}))
    write(folder / "sentence_bert_config.json", '{"max_seq_length": 8}')
    return model, tokenizer


def test_an_image_model(project):
    model, processor = save_dino(project / "model")
    with pytest.raises(BuildError, match=r"takes images, and no text\. .*remove `embed\.text`"):
        build(project, {"image": IMAGES, "text": TEXTS}, text="text")
    assert not (project / "work/data/parts").exists()
    table = build(project, {"image": IMAGES})
    pixels = processor([Image.open(io.BytesIO(data)) for data in IMAGES], return_tensors="pt")
    own = model(**pixels).pooler_output.detach()
    assert cosines(table["vector"].to_pylist(), own.tolist()).min() > 0.999
    write(project / "query.png", IMAGES[1])
    best = hits(project.folder, "results/data", "--image", "query.png")[0]
    assert best["__key__"] == "a.parquet/00000001"
    with pytest.raises(BuildError, match="takes images, and no text"):
        run_search(project.folder, "results/data", "a cat")


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ("mean_tokens", lambda states: states.mean(0)),
        ("cls_token", lambda states: states[0]),
        ("max_tokens", lambda states: states.amax(0)),
        ("lasttoken", lambda states: states[-1]),
    ],
)
def test_a_text_model_pools_in_its_own_way(project, pooling, pool):
    model, tokenizer = save_bert(project / "model", pooling)
    table = build(project, {"text": [*TEXTS, None]}, text="text", normalize=False)
    assert project.counts() == {"read": 4, "written": 3, "rejected": 1}
    assert table.column_names == ["__key__", "text", "vector"]
    for text, vector in zip(TEXTS, table["vector"].to_pylist(), strict=True):
        tokens = tokenizer(text, truncation=True, max_length=8, return_tensors="pt")
        own = pool(model(**tokens).last_hidden_state[0]).tolist()
        np.testing.assert_allclose(vector, own, atol=1e-4)


@pytest.mark.parametrize(
    ("pooling", "include_prompt"),
    [("mean", True), ("mean", False), ("cls", False), ("max", False), ("lasttoken", False)],
)
def test_prompts_and_truncation_are_those_of_sentence_transformers(
    project, pooling, include_prompt
):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    save_bert(project / "bert")
    model = SentenceTransformer(
        modules=[
            modules.Transformer(str(project / "bert"), max_seq_length=10),
            modules.Pooling(TOWER["hidden_size"], pooling, include_prompt=include_prompt),
            modules.Normalize(),
        ],
        prompts={"query": "q u e ", "passage": "p a "},
        default_prompt_name="passage",
        truncate_dim=12,
        device="cpu",
    )
    model.save(str(project / "model"), create_model_card=False)
    table = build(project, {"text": TEXTS}, text="text", normalize=False)
    rows = model.encode(TEXTS)
    assert rows.shape == (3, 12)
    np.testing.assert_allclose(table["vector"].to_pylist(), rows, atol=1e-5)
    scores = {hit["text"]: hit["score"] for hit in hits(project.folder, "results/data", "b d")}
    own = model.similarity(model.encode_query("b d"), rows)[0]
    np.testing.assert_allclose([scores[text] for text in TEXTS], own, atol=1e-4)


@pytest.mark.parametrize("name", ["document", "passage", "corpus"])
@pytest.mark.parametrize("default", [None, "query"])
def test_stored_texts_get_the_prompt_of_documents(project, name, default):
    save_bert(project / "model")
    expected = build(project, {"text": [f"p {text}" for text in TEXTS]}, text="text")["vector"]
    prompts = {"prompts": {"query": "q ", name: "p "}, "default_prompt_name": default}
    write(project / "model/config_sentence_transformers.json", json.dumps(prompts))
    assert build(project, {"text": TEXTS}, text="text")["vector"].equals(expected)


def test_a_tokenizer_that_pads_on_the_left_gives_each_text_its_own_vector(project):
    model, tokenizer = save_bert(project / "model")
    file = project / "model/tokenizer_config.json"
    write(file, json.dumps(json.loads(file.read_text()) | {"padding_side": "left"}))
    table = build(project, {"text": TEXTS}, text="text", normalize=False)
    alone = model(**tokenizer(TEXTS[1], return_tensors="pt")).last_hidden_state[0].mean(0)
    np.testing.assert_allclose(table["vector"][1].as_py(), alone.tolist(), atol=1e-4)


def test_a_table_of_whole_vectors_is_searched_by_a_model_that_cuts_them(project):
    save_bert(project / "model")
    build(project, {"text": TEXTS}, text="text")
    write(project / "model/config_sentence_transformers.json", '{"truncate_dim": 4}')
    best = hits(project.folder, "results/data", "d", "--model", "model")[0]
    assert (best["text"], best["score"]) == ("d", pytest.approx(1, abs=1e-4))
    assert len(build(project, {"text": TEXTS}, text="text")["vector"][0]) == 4


def test_text_alone_is_never_embedded_by_mistake(project):
    save_bert(project / "model")
    with pytest.raises(BuildError, match=r"takes text, and no images\. .*`embed\.image: null`"):
        build(project, {"image": IMAGES, "text": TEXTS}, text="text")
    with pytest.raises(BuildError, match="no column 'image'"):
        build(project, {"jpg": IMAGES, "text": TEXTS}, model=tiny_clip(), text="text")
    assert not (project / "work/data/parts").exists()
    build(project, {"image": IMAGES, "text": TEXTS}, text="text", image=None)
    assert hits(project.folder, "results/data", "d", "--html", "d.html")[0]["text"] == "d"


def test_minilm_finds_text_by_its_meaning(project):
    texts = ["The reader market fell.", "A kitten sleeps on the sofa.", "Bake for an hour."]
    build(project, {"text": texts}, model="sentence-transformers/all-MiniLM-L6-v2", text="text")
    assert hits(project.folder, "results/data", "a napping cat")[0]["text"] == texts[1]


def test_siglip_gets_lower_case_whatever_its_tokenizer(tmp_path):
    import transformers

    from shardwright.steps.embed.pretrained import Pretrained

    words = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "▁", *string.ascii_letters]
    transformers.SiglipConfig().save_pretrained(tmp_path)
    vocab = {word: number for number, word in enumerate(words)}
    transformers.GemmaTokenizer(vocab=vocab, merges=[]).save_pretrained(tmp_path)
    tokens = Pretrained(str(tmp_path), "model").tokenizer()(["A Cat", "a cat", "a cot"])
    one, same, other = tokens["input_ids"].tolist()
    assert one == same != other
