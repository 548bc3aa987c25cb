import json
import os
import subprocess
import sys

import pandas as pd
import pytest

import gaptree as gt
from gaptree._cli import main

LOG = ["purchases.csv", "--products", "products.csv"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--save", str(path)]) == 0
    return path


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def command(*arguments):
        capsys.readouterr()
        return main(arguments), *capsys.readouterr()

    return command


def test_json_is_the_librarys_result(run):
    assert json.loads(run("concepts", "scores.csv", "--json")[1]) == gt.gap_test("scores.csv").to_dict()
    expected = gt.market_structure("purchases.csv", "products.csv", quantity="quantity", revenue="revenue")
    assert json.loads(run("structure", *LOG, "--json")[1]) == expected.to_dict()


def test_the_papers_settings_on_a_matrix(run, example):
    pd.DataFrame(example[0].counts.toarray(), example[0].labels, example[0].labels).to_csv("matrix.csv")
    pd.DataFrame(example[1]).to_csv("five.csv", index=False)
    status, out, _ = run("structure", "--matrix", "matrix.csv", "--products", "five.csv", "--paper")
    assert status == 0 and all(figure in out for figure in ("0.491", "0.744", "0.363", "0.712", "3.160", "0.936"))
    assert json.loads(run("concepts", "scores.csv", "--paper", "--json")[1])["method"] == "exact"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["demo"], "Shoppers hold first to form"),
        (["demo", "--paper"], "All three methods put brand first"),
        (["concepts", "ratings.csv"], "sets the best cluster apart"),
        (["concepts", "ratings.csv", "--measure", "mean", "--scale", "5,1"], "counting 5 as 1"),
        (["concepts", "scores.csv", "--base", ""], "Sampling error is unknown"),
        (["concepts", "scores.csv", "--base", "20000"], "sole leader"),
        (["structure", *LOG, "--order", "pack", "--where", "form=Pods"], "split first by pack, as pinned"),
        (["compare", *LOG, "--hierarchy", "ours=label,pack"], "better than"),
        (["delist", *LOG, "--drop", "P1,P2", "--recent", "none", "--bootstrap", "9"], "Without P1 and P2"),
        (["cuts", *LOG], "The safest cuts"),
        (["volume", *LOG, "--focus", "brand=Store"], "brand Store went from"),
        (["segments", *LOG, "--periods", "2025-07-01"], "by period"),
        (["hendry", *LOG, "--by", "form", "--bootstrap", "99"], "the partition is real"),
        (["duplication", "purchases.csv"], "times as likely"),
        (["entropy", *LOG, "--attribute", "form"], "The last purchase is"),
    ],
)
def test_every_command(run, arguments, words):
    status, out, err = run(*arguments)
    assert (status, err) == (0, "") and words in " ".join(out.split())


def test_subgroups_and_databank(run):
    pd.read_csv("ratings.csv").assign(half=lambda frame: frame.respondent % 2).to_csv("halves.csv", index=False)
    assert list(
        json.loads(run("concepts", "halves.csv", "--by", "half", "--json", "--report", "halves.xlsx")[1])["results"]
    ) == ["0", "1"]
    pd.DataFrame({"concept": ["New"], "score": [80], "base": [150]}).to_csv("new.csv", index=False)
    assert "clears the hurdle" in run("concepts", "new.csv", "--databank", "scores.csv")[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["concepts", "absent.csv"], "does not exist"),
        (
            ["concepts", "scores.csv", "--score", "scor"],
            "Did you mean 'score'? Its columns are 'concept', 'score', 'base'; name the right one with the --score",
        ),
        (["concepts", "scores.csv", "--report", "out.pdf"], "'.html'"),
        (["concepts", "scores.csv", "--report", "scores.csv"], "one of the inputs"),
        (["structure", "--products", "products.csv"], "either a purchase log or --matrix"),
        (["delist", *LOG, "--drop", "p1"], "upper and lower case"),
    ],
)
def test_bad_input_is_one_message_and_status_2(run, arguments, words):
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and words in err


def test_version_and_help(capsys):
    for flag, words in (("--version", gt.__version__), ("--help", "examples:")):
        with pytest.raises(SystemExit, match="0"):
            main([flag])
        assert words in capsys.readouterr().out


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal(folder):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "gaptree", "duplication", "purchases.csv", "--json"]
    done = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}, check=True
    )
    assert b"Working" in os.read(ours, 10_000) and json.loads(done.stdout)["labels"]
