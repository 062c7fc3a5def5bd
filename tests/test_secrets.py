"""Every token here is made up, and is put together at run time so that this file holds none."""

import base64
import json
import random
import re
import string
import subprocess
import sys
import textwrap
from pathlib import Path
from urllib.parse import quote

import pytest
from pathspec import GitIgnoreSpec

from skill_creator.skills import secrets
from skill_creator.skills.secrets import CREDENTIAL_FILES, LONGEST, find_secret, without_secrets

ALPHABETS = {
    "alnum": string.ascii_letters + string.digits,
    "url": string.ascii_letters + string.digits + "_-",
    "base64": string.ascii_letters + string.digits + "+/",
    "base32": string.ascii_uppercase + "234567",
    "letters": string.ascii_letters,
    "lower": string.ascii_lowercase + string.digits,
    "hex": "0123456789abcdef",
    "digits": string.digits,
}

# The kind, its prefixes, and a template: @ is the prefix, and <hex 8> is eight random characters.
TOKENS = [
    ("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", "@<alnum 36>"),
    ("a GitHub token", "ghs_", "@<digits 7>_eyJ<url 33>.eyJ<url 300>.<url 86>"),
    ("a GitHub token", "github_pat_", "@<alnum 22>_<alnum 59>"),
    ("a GitLab token", "glpat- gldt- glrt- glft- glffct- glsoat- GR1348941", "@<url 20>"),
    ("a GitLab token", "glpat- glrt-", "@<url 40>.01.<lower 9>"),
    ("a GitLab token", "glcbt- glptt- glimt- glagent- gloas-", "@<url 50>"),
    ("a Bitbucket token", "ATBB", "@<alnum 32>"),
    ("a Bitbucket token", "BBDC-", "@<base64 44>"),
    ("an Atlassian token", "ATATT3 ATCTT3", "@<url 177>=<hex 8>"),
    ("a Sourcegraph token", "sgp_", "@<hex 16>_<hex 40>"),
    ("a CircleCI token", "CCIPAT_ CCIPRJ_", "@<alnum 22>_<hex 40>"),
    ("a Buildkite token", "bkua_ bkct_", "@<lower 53>"),
    ("an npm token", "npm_", "@<alnum 36>"),
    ("a PyPI token", "pypi-AgE", "@IcHlwaS5vcmc<url 150>"),
    ("a RubyGems key", "rubygems_", "@<hex 48>"),
    ("a crates.io token", "cio", "@<alnum 32>"),
    ("a NuGet key", "oy2", "@<lower 43>"),
    ("a Docker token", "dckr_pat_ dckr_oat_", "@<url 27>"),
    ("a Docker token", "SWMTKN-1-", "@<lower 50>-<lower 25>"),
    ("an Artifactory token", "AKCp", "@<alnum 69>"),
    ("an Artifactory token", "cmVmdGtu", "@<alnum 56>"),
    ("a Clojars token", "CLOJARS_", "@<hex 60>"),
    ("a Packagist token", "packagist_", "@ort_<hex 68>"),
    ("a Cloudsmith key", "csa_", "@<hex 30><alnum 6>"),
    ("a Deno token", "ddp_ ddo_", "@<alnum 36>"),
    ("an AWS access key", "AKIA ASIA ABIA ACCA", "@Q<base32 15>"),
    ("an AWS access key", "A3T", "@<base32 17>"),
    ("an AWS session token", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", "@<base64 700>=="),
    ("an Amazon Bedrock key", "ABSK bedrock-api-key-", "@<base64 127>="),
    ("a Google API key", "AIza", "@<url 35>"),
    ("a Google API key", "AQ.", "@Ab8RN6<url 44>"),
    ("a Google OAuth secret", "GOCSPX-", "@<url 28>"),
    ("a Google OAuth token", "ya29. 1//0", "@<url 99>"),
    ("a Google OAuth token", "ya29.", "@c.<url 200>"),
    ("an Azure key", "JQQJ9", "<alnum 52>@9<alnum 26>"),
    ("an Azure client secret", "7Q~ 8Q~", "<alnum 3>@<url 20>~<url 13>"),
    ("an Alibaba Cloud key", "LTAI", "@<alnum 20>"),
    ("a Tencent Cloud key", "AKID", "@<alnum 32>"),
    ("a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", "@<hex 64>"),
    ("a Cloudflare token", "cfut_ cfat_", "@<alnum 40><hex 8>"),
    ("a Cloudflare token", "v1.0-", "@<hex 24>-<hex 146>"),
    ("a Heroku token", "HRKU-", "@AA<url 58>"),
    ("a Vercel token", "vcp_ vci_ vca_ vcr_ vck_", "@<alnum 56>"),
    ("a Netlify token", "nfp_", "@<alnum 36>"),
    ("a Fly.io token", "fm1r_ fm1a_ fm2_", "@<base64 300>=="),
    ("a Render key", "rnd_", "@<alnum 28>"),
    ("an OpenShift token", "sha256~", "@<url 43>"),
    ("a Databricks token", "dapi", "@<hex 32>-2"),
    ("a Supabase key", "sbp_", "@<hex 40>"),
    ("a Supabase key", "sb_secret_", "@<url 31>"),
    ("a PlanetScale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", "@<url 43>"),
    ("a Neon key", "napi_", "@<lower 64>"),
    ("a MongoDB Atlas secret", "mdb_sa_sk_", "@<url 40>"),
    ("a Terraform token", ".atlasv1.", "<alnum 14>@<alnum 67>"),
    ("a Vault token", "hvs. hvb.", "@<url 95>"),
    ("a Pulumi token", "pul-", "@<hex 40>"),
    ("a Doppler token", "dp.pt.", "@<alnum 43>"),
    ("a Doppler token", "dp.st.", "@dev.<alnum 43>"),
    ("a Tailscale key", "tskey-", "@api-<alnum 12>-<alnum 32>"),
    ("a 1Password token", "ops_eyJ", "@<base64 600>"),
    ("an Anthropic key", "sk-ant-", "@api03-<url 93>AA"),
    ("an OpenAI key", "sk-proj- sk-svcacct- sk-admin-", "@<url 156>"),
    ("an OpenRouter key", "sk-or-", "@v1-<hex 64>"),
    ("a Langfuse key", "sk-lf-", "@<hex 8>-<hex 4>-<hex 4>-<hex 4>-<hex 12>"),
    ("an API key", "sk-api- sk-cp-", "@<url 119>"),
    ("an API key", "sk-", "@<hex 32>"),
    ("a Hugging Face token", "hf_ api_org_", "@<letters 34>"),
    ("a Groq key", "gsk_", "@<alnum 52>"),
    ("an xAI key", "xai-", "@<alnum 80>"),
    ("a Perplexity key", "pplx-", "@<alnum 48>"),
    ("a Replicate token", "r8_", "@<alnum 37>"),
    ("a Cerebras key", "csk-", "@<lower 48>"),
    ("a Fireworks key", "fw_", "@<alnum 24>"),
    ("a Together key", "tgp_v1_", "@<url 43>"),
    ("an NVIDIA key", "nvapi-", "@<url 64>"),
    ("an ElevenLabs key", "sk_", "@<hex 48>"),
    ("a RunPod key", "rpa_", "@<base32 40><lower 6>"),
    ("a Pinecone key", "pcsk_", "@<alnum 6>_<alnum 63>"),
    ("a LangSmith key", "lsv2_pt_ lsv2_sk_", "@<hex 32>_<hex 10>"),
    ("a LlamaCloud key", "llx-", "@<alnum 48>"),
    ("a Weights & Biases key", "wandb_v1_", "@<alnum 27>_<alnum 49>"),
    ("a Tavily key", "tvly-", "@dev-<alnum 32>"),
    ("an Apify token", "apify_api_", "@<alnum 36>"),
    ("a Slack token", "xox", "@b-<digits 12>-<digits 13>-<alnum 24>"),
    ("a Slack token", "xapp- xoxe- xoxe.xoxb- xoxe.xoxp-", "@1-<alnum 146>"),
    ("a Slack webhook", "hooks.slack.com/", "@services/T<base32 10>/B<base32 10>/<alnum 24>"),
    ("a Discord webhook", "discord.com/api/webhooks/", "@<digits 19>/<url 68>"),
    ("a Telegram token", ":AA", "<digits 10>@<url 33>"),
    ("a Stripe key", "sk_live_ rk_live_", "@<alnum 99>"),
    ("a Shopify token", "shpat_ shpca_ shppa_ shpss_", "@<hex 32>"),
    ("a SendGrid key", "SG.", "@<url 22>.<url 43>"),
    ("a Notion token", "ntn_", "@<digits 11><alnum 35>"),
    ("a Linear key", "lin_api_", "@<alnum 40>"),
    ("a Figma token", "figd_", "@<url 40>"),
    ("a Postman key", "PMAK-", "@<hex 24>-<hex 34>"),
    ("a Sentry token", "sntrys_", "@eyJ<base64 120>=_<base64 43>"),
    ("a Sentry token", "sntryu_", "@<hex 64>"),
    ("a Grafana token", "glsa_", "@<alnum 32>_<hex 8>"),
    ("a Grafana token", "glc_", "@eyJ<base64 120>="),
    ("a private key", "AGE-SECRET-KEY-1", "@<base32 58>"),
]
for algorithm in ("", "RSA ", "EC ", "OPENSSH "):
    opening = base64.b64encode(f"-----BEGIN {algorithm}PRIVATE KEY-----".encode())[:32].decode()
    TOKENS.append(("a private key", opening, "@<base64 300>"))

SAMPLES = [
    pytest.param(kind, template.replace("@", prefix), id=prefix)
    for kind, prefixes, template in TOKENS
    for prefix in prefixes.split()
]
SETTINGS = [
    ("an AWS secret key", "aws_secret_access_key = {}", "<base64 40>"),
    ("an AWS secret key", "export AWS_SECRET_ACCESS_KEY='{}'", "<base64 40>"),
    ("an AWS secret key", '"SecretAccessKey": "{}",', "<base64 40>"),
    ("an AWS secret key", "secretAccessKey: '{}'", "<base64 40>"),
    ("an Azure key", "AccountName=shop;AccountKey={};", "<base64 86>=="),
    ("an Azure key", "SharedAccessKeyName=send;SharedAccessKey={}", "<base64 43>="),
]
BEFORE = [
    *("", " ", "\n", "KEY=", "MY_KEY_", '"', "'", "`", "${KEY:-", "/v1/", "密钥是", "\udc80"),
    *("a\\n", "a\\t", "a\\x22", "a\\u0022", "Bearer%20", "Bearer%2520", "\x1b[1m", "\x1b[0;32m"),
]
AFTER = ["", " ", "\n", '"', "\\n", "&a=b", ". Next", "。", "%20"]


def make(template, seed=0):
    rng = random.Random(f"{template} {seed}")

    def fill(slot):
        return "".join(rng.choices(ALPHABETS[slot[1]], k=int(slot[2])))

    return re.sub(r"<(\w+) (\d+)>", fill, template)


def found(text):
    return find_secret(text.encode("utf-8", "surrogatepass"))


def assert_passes(text):
    assert found(text) is None
    assert without_secrets(text) == text


@pytest.mark.parametrize(("kind", "template"), SAMPLES)
def test_a_token_is_named_and_hidden_whole_wherever_it_stands(kind, template):
    rng = random.Random(template)
    for seed, before in enumerate(BEFORE):
        after = rng.choice(AFTER)
        text = before + make(template, seed) + after
        assert found(text) == kind, text
        assert without_secrets(text) == f"{before}[hidden]{after}"


@pytest.mark.parametrize(("kind", "setting", "template"), SETTINGS)
def test_a_value_is_known_by_the_name_of_its_setting(kind, setting, template):
    value = make(template)
    assert found(setting.format(value)) == kind
    assert without_secrets(setting.format(value)) == setting.format("[hidden]")
    assert_passes(value)


def test_every_prefix_has_a_sample():
    tested = {(kind, prefix) for kind, prefixes, _ in TOKENS for prefix in prefixes.split()}
    for shape in secrets.SHAPES:
        for prefix in shape.prefixes.split():
            if shape.labelled:
                assert any(prefix in setting for _, setting, _ in SETTINGS)
            else:
                assert (shape.kind, prefix) in tested


@pytest.mark.parametrize(
    "template",
    ["ghp_<alnum 36>", "AKIA<base32 16>", "AIza<url 35>", "glpat-<url 20>", "npm_<alnum 36>"],
)
def test_a_distinctive_token_is_found_against_a_word_as_in_a_database_file(template):
    assert found("alice" + make(template))
    assert found("x" * 1000 + make(template))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8-sig"])
def test_a_secret_is_found_in_any_unicode_encoding(encoding):
    assert find_secret(make("ghp_<alnum 36>").encode(encoding)) == "a GitHub token"
    assert find_secret(b"\n" + make("key gsk_<alnum 52>\n").encode(encoding)) == "a Groq key"
    assert find_secret(pem().encode(encoding)) == "a private key"
    assert find_secret(("Nothing but words. " * 9).encode(encoding)) is None


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_token_is_found_amid_chinese_in_utf_16(encoding):
    text = "密钥是" * 3000 + make("hf_<letters 34>") + "是密钥" * 3000
    assert find_secret(text.encode(encoding)) == "a Hugging Face token"


def test_the_overlap_finds_a_secret_that_two_blocks_share():
    for secret in (pem(), make("<alnum 52>JQQJ9<alnum 27>")):
        data = (" " * LONGEST + secret).encode()
        for cut in range(LONGEST, len(data), 7):
            assert find_secret(data[:cut]) or find_secret(data[cut - LONGEST :])


def key_lines(width=64):
    return textwrap.wrap(make("MIIE<base64 450>=="), width)


def pem(name="RSA PRIVATE KEY", fields=(), width=64):
    return "\n".join(
        [f"-----BEGIN {name}-----", *fields, *key_lines(width), f"-----END {name}-----"]
    )


def each_line(template, text=None):
    return "\n".join(template.format(line) for line in (text or pem()).splitlines())


ENCRYPTED = pem(fields=["Proc-Type: 4,ENCRYPTED", make("DEK-Info: AES-128-CBC,<hex 32>"), ""])
KEYS = {
    "plain": pem(),
    "pkcs8": pem("PRIVATE KEY"),
    "openssh": pem("OPENSSH PRIVATE KEY", width=70),
    "pgp": pem("PGP PRIVATE KEY BLOCK", ["Version: GnuPG v2", "Comment: work", ""]),
    "ssh2": pem("SSH2 ENCRYPTED PRIVATE KEY").replace("-----\n", " ----\n"),
    "putty": "\n".join(["Private-Lines: 8", *key_lines(), "Private-MAC: 1"]),
    "encrypted": ENCRYPTED,
    "encrypted, in literals": each_line('"{}\\n"', ENCRYPTED),
    "crlf": pem().replace("\n", "\r\n"),
    "one line": pem().replace("\n", " "),
    "no breaks": pem().replace("\n", ""),
    "json": json.dumps({"private_key": pem()}),
    "json in json": json.dumps(json.dumps({"private_key": pem()})),
    "json with escaped slashes": json.dumps(pem()).replace("/", "\\/"),
    "url": quote(pem()),
    "xml": pem().replace("\n", "&#10;"),
    "html": pem().replace("\n", "<br>"),
    "adjacent": each_line('    "{}\\n"'),
    "adjacent bytes": each_line("    b'{}\\n'"),
    "adjacent and narrow": each_line('    "{}"', pem(width=20)),
    "concatenated": each_line("  '{}\\n' +"),
    "concatenated in front": each_line('  + "{}\\n"'),
    "list": each_line('  "{}",'),
    "appended": each_line('pem.append("{}\\n");'),
    "echoed": each_line('echo "{}" >> key.pem'),
    "yaml": "key: |\n" + each_line(" " * 100 + "{}"),
    "hash comment": each_line("# {}"),
    "slash comment": each_line("// {}"),
    "block comment": each_line(" * {}"),
    "diff": each_line("+{}"),
}


@pytest.mark.parametrize("text", KEYS.values(), ids=KEYS)
def test_a_private_key_is_found_and_hidden_however_it_is_written(text):
    assert found(text) == "a private key"
    hidden = without_secrets(f"before\n{text}\nafter")
    assert hidden.count("[hidden]") == 1
    assert hidden.startswith("before\n")
    assert hidden.endswith("\nafter")
    body = "".join(key_lines())
    assert not any(body[start : start + 4] in hidden for start in range(len(body) - 3))


def test_only_the_body_of_a_key_is_hidden():
    header, *_, footer = pem().splitlines()
    hidden = f"{header}\n[hidden]\n{footer}"
    assert without_secrets(f"{pem()}\nand\n{pem()}") == f"{hidden}\nand\n{hidden}"


@pytest.mark.parametrize("length", [48, 96, 105, 130, 300])
def test_a_key_that_was_cut_short_is_hidden_to_its_end(length):
    header = pem().splitlines()[0]
    assert without_secrets(pem()[:length] + "\nIt failed.") == f"{header}\n[hidden]\nIt failed."


@pytest.mark.parametrize(
    "rest",
    [
        "\n...\n",
        "\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC...\n",
        "\nYOUR_PRIVATE_KEY_HERE\n",
        "\nPasteTheContentsOfTheKeyHere\n",
        "\n" + "X" * 64,
        '"\n\nloadPKCS8PrivateKeyFromPEM(text)',
        '"):\n    commit = "<hex 40>"',
        " is the first line. See https://docs.host.org/reference/Security/Keys/HowToMakeOneAndUseIt",
        "\n...\n-----END RSA PRIVATE KEY-----\n<base64 64>",
    ],
)
def test_a_header_without_a_key_passes(rest):
    assert_passes(pem().splitlines()[0] + make(rest))


@pytest.mark.parametrize("name", ["CERTIFICATE", "PUBLIC KEY", "PGP PUBLIC KEY BLOCK"])
def test_what_is_public_passes(name):
    assert_passes(pem(name))
    assert_passes(base64.b64encode(pem(name).encode()).decode())


@pytest.mark.parametrize(
    "text",
    [
        "AKIAIOSFODNN7EXAMPLE",
        "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/" + "bPxRfiCYEXAMPLEKEY",
        "AccountKey=Eby8vdM02xNO<base64 74>==",
        "ghp_" + "x" * 36,
        "sk-ant-api03-your-<alnum 24>",
        "sk-proj-<alnum 8>REDACTED<alnum 24>",
        "sk-proj-" + "REPLACE_WITH_THE_REAL_KEY_2",
        "xoxb-000000000000-<alnum 24>",
        "glpat-" + "paste-the-access-token-here",
        "hooks.slack.com/services/T00000000/B00000000/" + "X" * 24,
        "task-" + "a1" * 20,
        "sk-admin-" + "dashboard-sidebar-navigation-item",
        "hf_" + "loadPretrainedTokenizerFromTheCache",
        "fw_updateBootloaderFromImage",
        "sbp_systolic_blood_pressure_at_baseline_visit",
        "xai-methods-for-explaining-the-predictions-of-deep-networks",
        "npm_config_registry_and_other_settings_of_the_client",
        "ASIAPACIFICSALES2024 ASIANDEVELOPMENTBANK",
        "ACCAGTTGCATGCCATGATC",
        "pk_live_<alnum 24>",
        "commit <hex 40>, sha256:<hex 64>, integrity sha512-<base64 86>==",
    ],
)
def test_placeholders_and_ordinary_names_pass(text):
    assert_passes(make(text))


@pytest.mark.parametrize(
    "chance", ["/cio<alnum 32>\n", "AKIA<base32 16>+", "/ABSK", "ghp_<alnum 36>", "_sk-<alnum 32>"]
)
def test_a_prefix_that_encoded_data_spells_by_chance_passes(chance):
    assert_passes(make(f"<alnum 300>{chance}<alnum 300>"))


@pytest.mark.parametrize("gap", [" ", "\n", "\\n", '","', "%20", "="])
def test_a_token_next_to_encoded_data_is_found(gap):
    assert found(make(f"<base64 300>{gap}gsk_<alnum 52>\n<base64 300>")) == "a Groq key"


def test_a_token_is_found_after_a_large_image():
    assert found(make('<base64 200000>" key="gsk_<alnum 52>"')) == "a Groq key"


def test_a_list_of_tokens_is_not_taken_for_encoded_data():
    text = "".join(make("me_ghp_<alnum 36>\n", seed) for seed in range(20))
    assert without_secrets(text) == "me_[hidden]\n" * 20


@pytest.mark.parametrize(
    "encode", [bytes, base64.b64encode, base64.encodebytes, base64.urlsafe_b64encode]
)
def test_random_data_passes(encode):
    assert find_secret(encode(random.Random(1).randbytes(3_000_000))) is None


def test_hiding_takes_every_secret_and_nothing_else():
    rng = random.Random(2)
    fillers = ["word", "naïve", "密钥", "\ud800", "😀", "\0", "a/long/path/to/some/file.md", "sk-"]
    for seed in range(300):
        written = []
        expected = []
        for _ in range(rng.randint(0, 8)):
            if rng.random() < 0.3:
                written.append(make(rng.choice(SAMPLES).values[1], seed))
                expected.append("[hidden]")
            else:
                written.append(rng.choice(fillers))
                expected.append(written[-1])
        separator = rng.choice([" ", "\n", ",", "\\n", '"'])
        assert without_secrets(separator.join(written)) == separator.join(expected)
        assert bool(found(separator.join(written))) == ("[hidden]" in expected)
        assert_passes(separator.join(expected))


@pytest.mark.parametrize(
    "piece", [" ", "\\", "sk-ant-", "ghs_1_eyJ", "PRIVATE KEY-----\n", "a: b\n"]
)
def test_a_secret_is_found_after_much_repetition(piece):
    text = "PRIVATE KEY-----" + piece * 20_000 + "---- " + make("gsk_<alnum 52>")
    assert without_secrets(text).endswith(" [hidden]")


def test_plain_words_compile_no_pattern():
    code = (
        "from skill_creator.skills import secrets;"
        "secrets.without_secrets('A sentence of ordinary words, and no token.');"
        "assert secrets._compiled.cache_info().currsize == 0;"
        "secrets.without_secrets('references/a-rather-long-file-name.md');"
        "assert secrets._token_pattern.cache_info().currsize == 0"
    )
    subprocess.run([sys.executable, "-c", code], cwd=Path(secrets.__file__).parents[2], check=True)


@pytest.mark.parametrize("path", [__file__, secrets.__file__], ids=["tests", "module"])
def test_our_own_source_can_be_packaged(path):
    assert find_secret(Path(path).read_bytes()) is None


LEFT_OUT = """
    .env .ENV .env.local .envrc prod.env config.env.js .dev.vars .netrc .npmrc .pypirc .pgpass
    .git-credentials .ssh/config .aws/credentials .docker/config.json .kube/config
    id_rsa id_ed25519 server.ppk release.jks debug.keystore me.p12 me.PFX vault.kdbx
    .tool/settings.local.json mise.local.toml local.settings.json terraform.tfstate
    terraform.tfstate.backup credentials.json client_secret_12.json .cargo/credentials.toml
    .config/gcloud/credentials.db .streamlit/secrets.toml .bash_history
"""
SHIPPED = """
    .env.example .env.sample .env.template .env.local.example prod.env.example token.json ca.pem
    talk.key id_rsa.pub config.json docker/config.json .docker/Dockerfile settings.json locale.json
    environment.md env.py main.tf credentials.md secrets.py settings.local.json.example
"""


@pytest.mark.parametrize("folder", ["", "scripts/deep/"])
def test_credential_files_match_at_any_depth_and_ordinary_files_do_not(folder):
    spec = GitIgnoreSpec.from_lines(CREDENTIAL_FILES)
    names = LEFT_OUT.split() + SHIPPED.split()
    assert [name for name in names if spec.match_file(folder + name.lower())] == LEFT_OUT.split()


def test_credential_patterns_are_lower_case_and_not_anchored():
    for pattern in CREDENTIAL_FILES:
        assert pattern == pattern.lower()
        assert pattern.startswith("**/") or "/" not in pattern.rstrip("/")


@pytest.mark.parametrize("body", ["1234567890abcdefghijklmnopqrstuvwxyz", "a" * 36, "A1" * 18])
def test_a_token_that_does_not_say_that_it_is_a_sample_counts(body):
    assert found("ghp" + "_" + body) == "a GitHub token"
