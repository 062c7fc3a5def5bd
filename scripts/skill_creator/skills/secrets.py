"""Credentials: the keys and tokens that have a known shape, and the files that hold others.

There are too many shapes to search for each. So we collect the long runs of token characters,
of which most text has few, and compile and try only the shapes whose prefix is among them.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

LONGEST = 8192  # the overlap to keep between blocks of a file; even, so that UTF-16 stays aligned
HIDDEN = "[hidden]"

# In the style of .gitignore, for lower-case paths. A later pattern overrides an earlier one.
CREDENTIAL_FILES: tuple[str, ...] = (
    # Environment files, but not their samples
    *(".env*", "*.env", "*.env.*", ".flaskenv", ".dev.vars", ".dev.vars.*"),
    *("!.env*.example", "!.env*.sample", "!.env*.template", "!.env*.dist"),
    *("!*.env.example", "!*.env.sample", "!*.env.template", "!.dev.vars.example"),
    # Code hosts and package registries
    *(".netrc", "_netrc", ".authinfo", ".git-credentials", "**/.config/gh/hosts.yml"),
    *(".npmrc", ".pypirc", "**/.gem/credentials", "**/.cargo/credentials*"),
    *("**/.m2/settings.xml", "**/.composer/auth.json", "**/huggingface/token"),
    # Databases and servers
    *(".pgpass", "pgpass.conf", ".my.cnf", ".mylogin.cnf", ".htpasswd"),
    # Clouds and containers
    *(".aws/", ".azure/", ".oci/", "**/.config/gcloud/", ".boto", ".s3cfg", "rclone.conf"),
    *("**/.docker/config.json", ".dockercfg", "**/.kube/config", "kubeconfig", "*.kubeconfig"),
    *(".vault-token", ".databrickscfg", "kaggle.json", "**/.streamlit/secrets.toml"),
    *("credentials.json", ".credentials.json", "application_default_credentials.json"),
    *("client_secret.json", "client_secrets.json", "client_secret_*.json", "token.pickle"),
    *("*.tfstate", "*.tfstate.*", ".terraform/", ".terraformrc", "credentials.tfrc.json"),
    # Keys and keystores
    *(".ssh/", "id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"),
    *("*.ppk", ".gnupg/", "secring.gpg", "*.p12", "*.pfx", "*.jks", "*.jceks", "*.keystore"),
    *("*.keytab", "*.kdbx", "*.keychain", "*.keychain-db"),
    # One person's settings, and shell history
    *("*.local.json", "*.local.jsonc", "*.local.yaml", "*.local.yml", "*.local.toml"),
    *("*.local.md", "local.settings.json", "local.properties", ".*_history"),
)


class Shape(NamedTuple):
    kind: str
    prefixes: str  # plain text, three characters or more each, with spaces between them
    body: str  # the pattern of what follows the prefix
    anywhere: bool = False  # the prefix need not start a word; this costs a search of its own
    head: str = ""  # the pattern of what comes first, if the prefix is really in the middle
    labelled: bool = False  # the prefix is the name of a setting, and the body is its value


ALNUM = "[A-Za-z0-9]"
HEX = "[0-9a-f]"
BASE64 = "[A-Za-z0-9+/]"
BASE64URL = "[A-Za-z0-9_-]"
END = "(?![A-Za-z0-9])"
ALONE = "(?![A-Za-z0-9+/=])"  # for a prefix that a hash in base64 could hold by chance

# A token must hold SHORTEST_RUN token characters in a row, or it is never looked at.
# A body may have only one part of unbounded length, its last, or the search turns quadratic.
SHAPES = (
    # Code hosts and build services
    Shape("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", ALNUM + "{30,}", anywhere=True),
    Shape("a GitHub token", "ghs_", r"\d{1,12}_eyJ[\w.-]{30,}[\w-]"),
    Shape("a GitHub token", "github_pat_", r"\w{40,}", anywhere=True),
    Shape("a GitLab token", "glpat-", r"[\w-]{20,}(?:\.\w\w\.?\w{7,})?", anywhere=True),
    Shape(
        "a GitLab token",
        "gldt- glrt- glcbt- glptt- glft- glffct- glimt- glagent- gloas- glsoat- GR1348941",
        r"[\w-]{20,}(?:\.\w\w\.?\w{7,})?",
    ),
    Shape("a Bitbucket token", "ATBB", ALNUM + "{28,40}" + ALONE),
    Shape("a Bitbucket token", "BBDC-", BASE64 + "{32,}=*"),
    Shape("an Atlassian token", "ATATT3 ATCTT3", r"[\w=-]{100,}"),
    Shape("a Sourcegraph token", "sgp_", r"\w{40,}"),
    Shape("a CircleCI token", "CCIPAT_ CCIPRJ_", r"\w{40,}"),
    Shape("a Buildkite token", "bkua_ bkct_", r"[\w.-]{39,}[\w-]"),
    # Package registries
    Shape("an npm token", "npm_", ALNUM + "{36,}", anywhere=True),
    Shape("a PyPI token", "pypi-AgE", BASE64URL + "{50,}", anywhere=True),
    Shape("a RubyGems key", "rubygems_", HEX + "{40,}"),
    Shape("a crates.io token", "cio", ALNUM + "{32}" + ALONE),
    Shape("a NuGet key", "oy2", "[a-z0-9]{43}" + ALONE),
    Shape("a Docker token", "dckr_pat_ dckr_oat_ SWMTKN-1-", BASE64URL + "{24,}"),
    Shape("an Artifactory token", "AKCp", ALNUM + "{68,70}" + ALONE),
    Shape("an Artifactory token", "cmVmdGtu", ALNUM + "{50,}"),
    Shape("a Clojars token", "CLOJARS_", ALNUM + "{50,}"),
    Shape("a Packagist token", "packagist_", "[a-z]{3}_" + HEX + "{60,}"),
    Shape("a Cloudsmith key", "csa_", ALNUM + "{36}" + END),
    Shape("a Deno token", "ddp_ ddo_", ALNUM + "{36}" + END),
    # Clouds
    Shape("an AWS access key", "AKIA", "[A-Z0-9]{16}" + END, anywhere=True),
    Shape("an AWS access key", "ASIA", "(?!PAC|N[A-Z]{11})[A-Z0-9]{16}" + END),  # not the place
    Shape("an AWS access key", "ABIA ACCA", "(?![ACGTU]{16})[A-Z2-7]{16}" + END),  # not DNA
    Shape("an AWS access key", "A3T", "[A-Z0-9][A-Z2-7]{16}" + ALONE),
    Shape(
        "an AWS secret key",
        "secret_access_key SECRET_ACCESS_KEY SecretAccessKey secretAccessKey",
        BASE64 + "{40}" + ALONE,
        labelled=True,
    ),
    Shape("an AWS session token", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", BASE64 + "{100,}=*"),
    Shape("an Amazon Bedrock key", "ABSK bedrock-api-key-", BASE64 + "{100,}=*"),
    Shape("a Google API key", "AIza", BASE64URL + r"{35}(?![\w+/-])", anywhere=True),
    Shape("a Google API key", "AQ.", BASE64URL + "{40,}"),
    Shape("a Google OAuth secret", "GOCSPX-", BASE64URL + "{24,}"),
    Shape("a Google OAuth token", "ya29.", r"(?:[a-z]\.)?[\w-]{50,}"),
    Shape("a Google OAuth token", "1//0", BASE64URL + "{80,}"),
    Shape("an Azure key", "JQQJ9", ALNUM + "{27,}=*", anywhere=True, head=ALNUM + "{52}"),
    Shape("an Azure key", "AccountKey SharedAccessKey", BASE64 + "{42,}=*", labelled=True),
    Shape(
        "an Azure client secret", "7Q~ 8Q~", r"[\w~.-]{31,34}", anywhere=True, head=r"[\w~.-]{3}"
    ),
    Shape("an Alibaba Cloud key", "LTAI", ALNUM + "{16,22}" + ALONE),
    Shape("a Tencent Cloud key", "AKID", ALNUM + "{32}" + ALONE),
    Shape("a DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", HEX + "{60,}"),
    Shape("a Cloudflare token", "cfut_ cfat_", ALNUM + "{40,}"),
    Shape("a Cloudflare token", "v1.0-", HEX + "{24}-" + HEX + "{100,}"),
    Shape("a Heroku token", "HRKU-", BASE64URL + "{36,}"),
    Shape("a Vercel token", "vcp_ vci_ vca_ vcr_ vck_", BASE64URL + "{50,}"),
    Shape("a Netlify token", "nfp_", r"\w{36,}"),
    Shape("a Fly.io token", "fm1r_ fm1a_ fm2_", r"[\w+/-]{80,}=*"),
    Shape("a Render key", "rnd_", ALNUM + "{28}" + END),
    Shape("an OpenShift token", "sha256~", BASE64URL + "{43,}"),
    Shape("a Databricks token", "dapi", HEX + r"{32}(?:-\d)?" + END),
    Shape("a Supabase key", "sbp_ sb_secret_", BASE64URL + "{30,}"),
    Shape("a PlanetScale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", r"[\w=.-]{31,}[\w=-]"),
    Shape("a Neon key", "napi_", ALNUM + "{60,}"),
    Shape("a MongoDB Atlas secret", "mdb_sa_sk_", BASE64URL + "{36,}"),
    Shape("a Terraform token", ".atlasv1.", r"[\w=-]{60,}", anywhere=True, head=ALNUM + "{14}"),
    Shape("a Vault token", "hvs. hvb.", BASE64URL + "{24,}"),
    Shape("a Pulumi token", "pul-", HEX + "{40,}"),
    Shape("a Doppler token", "dp.pt. dp.st.", r"(?:[\w-]{2,35}\.)?" + ALNUM + "{40,}"),
    Shape("a Tailscale key", "tskey-", BASE64URL + "{24,}"),
    Shape("a 1Password token", "ops_eyJ", r"[\w+/-]{100,}=*"),
    # Model APIs, and the services around them
    Shape("an Anthropic key", "sk-ant-", BASE64URL + "{24,}"),
    Shape("an OpenAI key", "sk-proj- sk-svcacct- sk-admin-", BASE64URL + "{24,}"),
    Shape("an OpenRouter key", "sk-or-", BASE64URL + "{24,}"),
    Shape("a Langfuse key", "sk-lf-", "[0-9a-f-]{36,}"),
    Shape("an API key", "sk-api- sk-cp-", BASE64URL + "{24,}"),
    Shape("an API key", "sk-", ALNUM + "{32,}"),
    Shape("a Hugging Face token", "hf_ api_org_", ALNUM + "{34,40}" + END),
    Shape("a Groq key", "gsk_", ALNUM + "{40,}"),
    Shape("an xAI key", "xai-", r"\w{40,}"),
    Shape("a Perplexity key", "pplx-", ALNUM + "{40,}"),
    Shape("a Replicate token", "r8_", ALNUM + "{37,40}" + END),
    Shape("a Cerebras key", "csk-", "[a-z0-9]{40,}"),
    Shape("a Fireworks key", "fw_", ALNUM + "{22,48}" + END),
    Shape("a Together key", "tgp_v1_", BASE64URL + "{40,}"),
    Shape("an NVIDIA key", "nvapi-", BASE64URL + "{50,}"),
    Shape("an ElevenLabs key", "sk_", HEX + "{48}" + END),
    Shape("a RunPod key", "rpa_", ALNUM + "{40,}"),
    Shape("a Pinecone key", "pcsk_", r"\w{50,}"),
    Shape("a LangSmith key", "lsv2_pt_ lsv2_sk_", r"\w{40,}"),
    Shape("a LlamaCloud key", "llx-", ALNUM + "{40,}"),
    Shape("a Weights & Biases key", "wandb_v1_", r"\w{60,}"),
    Shape("a Tavily key", "tvly-", "(?:dev-|prod-)?" + ALNUM + "{24,}"),
    Shape("an Apify token", "apify_api_", ALNUM + "{30,}"),
    # Other services that skills often call
    Shape("a Slack token", "xox", r"[abceoprs]-\d{6,20}-[\w-]{10,}", anywhere=True),
    Shape("a Slack token", "xapp- xoxe- xoxe.xoxb- xoxe.xoxp-", r"\d-[\w-]{40,}"),
    Shape("a Slack webhook", "hooks.slack.com/", r"(?:services|workflows|triggers)/[\w/]{40,}"),
    Shape("a Discord webhook", "discord.com/api/webhooks/", r"\d{17,20}/[\w-]{60,}"),
    Shape("a Telegram token", ":AA", BASE64URL + "{33}" + END, anywhere=True, head=r"\d{8,10}"),
    Shape("a Stripe key", "sk_live_ rk_live_", r"\w{20,}"),
    Shape("a Shopify token", "shpat_ shpca_ shppa_ shpss_", "[0-9a-fA-F]{32,}"),
    Shape("a SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{43,}"),
    Shape("a Notion token", "ntn_", ALNUM + "{40,}"),
    Shape("a Linear key", "lin_api_", ALNUM + "{36,}"),
    Shape("a Figma token", "figd_", BASE64URL + "{36,}"),
    Shape("a Postman key", "PMAK-", "[0-9a-f-]{50,}"),
    Shape("a Sentry token", "sntrys_ sntryu_", r"[\w+/=]{60,}"),
    Shape("a Grafana token", "glsa_ glc_", r"[\w+/]{40,}=*"),
    # Private keys on one line: age's, and a PEM file in base64, as Kubernetes keeps it
    Shape("a private key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58,}"),
    Shape("a private key", "LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0t", BASE64 + "{80,}=*"),
    Shape("a private key", "LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBL", BASE64 + "{80,}=*"),
    Shape("a private key", "LS0tLS1CRUdJTiBFQyBQUklWQVRFIEtF", BASE64 + "{80,}=*"),
    Shape("a private key", "LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZB", BASE64 + "{80,}=*"),
)

SHORTEST_RUN = 20
_LEAD_IN = 48  # kept before a run: room for a label, or for an escape
_TOKEN_CHARACTERS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=._~-"
_RUN = b"x" * SHORTEST_RUN
_MASK = bytes(ord("x") if byte in _TOKEN_CHARACTERS else ord(" ") for byte in range(256))
_WIDE_MASK = b"\0" + _MASK[1:]

# These end in a letter or a digit, and yet a new word starts after them. Each has one width.
_ESCAPES = (
    r"\\[nrt]",
    r"\\x[0-9A-Fa-f]{2}",
    r"\\u[0-9A-Fa-f]{4}",
    r"%25[0-9A-Fa-f]{2}",
    r"%[0-9A-Fa-f]{2}",
    r"[\[;]\dm",  # a terminal's colours
    r"[\[;]\d\dm",
)
_ESCAPE = f"(?:{'|'.join(_ESCAPES)})"
_ASSIGNMENT = r"""[\s"'\\:=>]{1,24}"""

_SAMPLE = (
    r"[xX]{8}|0{12}|(?i:your[_-]|example|placeholder|redacted|changeme)"
    r"|Eby8vdM02xNO|C2y6yDjf5/R"  # the published keys of Azure's emulators
)
_WORD = r"(?:[a-z]{1,15}|[A-Z]{1,11})?(?:[A-Z][a-z]{2,14}|Of|To|In|Id|By|My)*\d{0,4}"
_JUDGED = 64  # how much of a token's start decides whether it is a placeholder
_BLOB = 200  # this much base64 beside a match makes it a part of some encoded data
_BLOB_LINE = 60  # wrapped base64 has lines at least this long

_KEY_HEADER = r"PRIVATE(?: |\+|%20)KEY(?: BLOCK)? ?-{4,}|Private-Lines: \d+"  # PEM, or PuTTY
_KEY_BORDER = r"----|Private-(?:Lines|MAC)"
_KEY_FOOTER = r"-+ ?END|Private-MAC"
_KEY_FIELD = r"\w[\w-]{0,30}: [^\n\\]{0,80}(?=[\n\\])"  # such as Proc-Type
# What lies between lines: escapes, string prefixes, fields, and punctuation.
_KEY_GAP = rf"""(?:{_ESCAPE}|[bfru]["']|{_KEY_FIELD}|\W){{0,1024}}"""
_KEY_TEXT = r"(?<!\\)[A-Za-z0-9+/]+(?:(?:\\/|%2[BF])[A-Za-z0-9+/]*)*=*"  # escaped, or not
_KEY_LINE = 16  # the shortest line of a key that is believed where a line is due
_KEY_LINE_IN_CODE = 40  # and the shortest after code, such as `pem.append(`
_KEY_REACH = 256  # how much code may come before a line


class _Secret(NamedTuple):
    start: int
    end: int
    kind: str


def find_secret(data: bytes) -> str | None:
    """What kind of secret `data` holds; never the secret itself. Documentation samples pass."""
    for reading in _readings(data):
        for secret in _secrets(reading):
            return secret.kind
    return None


def without_secrets(text: str) -> str:
    """`text` with each token, and the body of each private key, hidden."""
    if len(text) < SHORTEST_RUN:
        return text
    data = text.encode("ascii", "replace")  # a byte for each character, so positions carry over
    pieces = []
    shown = 0
    for secret in sorted(_secrets(data)):
        if secret.start >= shown:
            pieces += [text[shown : secret.start], HIDDEN]
        shown = max(shown, secret.end)
    return "".join(pieces) + text[shown:]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII | re.DOTALL)


def _readings(data: bytes) -> Iterator[bytes]:
    """`data`, and then its wide text, if it has any, with a byte for each character."""
    yield data
    if 0 not in data:
        return
    mask = data.translate(_WIDE_MASK)
    if b"x\0" * 8 in mask or b"x\0\0\0" * 8 in mask:
        yield data.replace(b"\0", b"")  # at any offset, but other scripts turn into stray letters
        for encoding in ("utf-16-le", "utf-16-be"):
            yield data.decode(encoding, "replace").encode("ascii", "replace")


def _secrets(data: bytes) -> Iterator[_Secret]:
    text = data.decode("latin-1")
    if "PRIVATE" in text or "Private-Lines" in text:
        yield from _private_keys(text)
    mask = data.translate(_MASK)
    if mask.find(_RUN) >= 0:
        for prefix, shape in _likely_shapes(_long_runs(text, mask)):
            yield from _tokens(text, prefix, shape)


def _long_runs(text: str, mask: bytes) -> str:
    """The parts of `text` that could hold a token, joined."""
    pieces = [" "]
    end = 0
    while (start := mask.find(_RUN, end)) >= 0:
        start_of_lead_in = max(end, start - _LEAD_IN)
        end = mask.find(b" ", start)
        if end < 0:
            end = len(mask)
        pieces.append(text[start_of_lead_in:end])
    return "".join(pieces)


@cache
def _index() -> tuple[list[tuple[str, Shape]], dict[str, list[tuple[str, Shape]]]]:
    """The prefixes that count anywhere, and the others by their first three characters."""
    anywhere = []
    by_opening: dict[str, list[tuple[str, Shape]]] = {}
    for shape in SHAPES:
        for prefix in shape.prefixes.split():
            if shape.anywhere:
                anywhere.append((prefix, shape))
            else:
                by_opening.setdefault(prefix[:3], []).append((prefix, shape))
    return anywhere, by_opening


def _likely_shapes(runs: str) -> list[tuple[str, Shape]]:
    anywhere, by_opening = _index()
    openings = _compiled("[^A-Za-z0-9](?=(...))").findall(runs)
    if "\\" in runs or "%" in runs or "[" in runs:
        openings += _compiled(_ESCAPE + "(?=(...))").findall(runs)
    candidates = list(anywhere)
    for opening in sorted(by_opening.keys() & openings):
        candidates += by_opening[opening]
    return [candidate for candidate in candidates if candidate[0] in runs]


@cache
def _token_pattern(prefix: str, shape: Shape) -> re.Pattern[str]:
    """The prefix comes first, and then looks behind itself: a search can skip to fixed text."""
    fixed = re.escape(prefix)
    pattern = fixed
    if not shape.anywhere:
        after_escape = "|".join(f"(?<={escape}{fixed})" for escape in _ESCAPES)
        pattern += f"(?:(?<!{ALNUM}{fixed})|{after_escape})"
    if shape.labelled:
        pattern += _ASSIGNMENT
    return _compiled(f"{pattern}(?P<body>{shape.body})")


def _tokens(text: str, prefix: str, shape: Shape) -> Iterator[_Secret]:
    for found in _token_pattern(prefix, shape).finditer(text):
        start, end = found.span("body" if shape.labelled else 0)
        if shape.head:
            head = _compiled(shape.head + r"\Z").search(text, max(0, start - _JUDGED), start)
            if not head:
                continue
            start = head.start()
        if not _is_placeholder(found["body"]) and not _is_in_blob(text, start, end):
            yield _Secret(start, end, shape.kind)


def _is_placeholder(body: str) -> bool:
    """Whether a person made it up: it says so, is made of words, or counts or repeats."""
    body = body[:_JUDGED]
    if _compiled(_SAMPLE).search(body) or _is_words(body):
        return True
    codes = body.lower().encode("latin-1")
    dull_steps = sum(after - before in (0, 1) for before, after in pairwise(codes))
    return dull_steps > len(body) * 0.7


def _is_words(text: str) -> bool:
    letters = sum(map(str.isalpha, text))
    vowels = sum(map(text.lower().count, "aeiou"))
    if vowels < letters / 4:
        return False
    return all(_compiled(_WORD).fullmatch(part) for part in _compiled("[-_./]").split(text))


def _looks_random(text: str) -> bool:
    """Two fifths of random base64 are capitals. A path or a name has far fewer."""
    capitals = sum(map(str.isupper, text))
    return capitals > len(text) / 5 and not text.isupper()


def _is_in_blob(text: str, start: int, end: int) -> bool:
    """Whether the match is a chance part of encoded data. A megabyte of it spells most prefixes."""
    before = text[max(0, start - _BLOB) : start]
    after = text[end : end + _BLOB]
    joinable = _compiled(r"[\w+/-]")
    after_escape = _compiled(_ESCAPE + r"\Z").search(before[-6:])
    joined_before = joinable.match(before[-1:]) and not after_escape
    if not joined_before and not joinable.match(after):
        return False
    return _is_blob(before) or _is_blob(after)


def _is_blob(text: str) -> bool:
    if len(text) < _BLOB or not _looks_random(text):
        return False
    lines = _compiled(r"(?:\s|\\[nr])+").split(text.rstrip("\\"))
    if any(len(line) < _BLOB_LINE for line in lines[1:-1]):
        return False
    return all(_compiled(r"[\w+/-]*").fullmatch(line) for line in lines)


def _private_keys(text: str) -> Iterator[_Secret]:
    for header in _compiled(_KEY_HEADER).finditer(text):
        before = text[max(0, header.start() - 24) : header.start()]
        if _compiled(r"END[A-Z0-9 +%]*\Z").search(before):
            continue
        # No key reaches past the next header, so no text is read twice.
        border = _compiled(_KEY_BORDER).search(text, header.end())
        limit = border.start() if border else len(text)
        first = _next_key_line(text, header.end(), limit)
        if not first:
            continue
        if _compiled(_KEY_FOOTER).match(text, limit):
            end = max(part.end() for part in _key_parts(text, first.start(), limit))
        else:
            end = _end_of_cut_key(text, first.end(), limit)
        yield _Secret(first.start(), end, "a private key")


def _key_parts(text: str, start: int, limit: int) -> Iterator[re.Match[str]]:
    """The stretches of base64, without the `+` that joins two strings or the `//` of a comment."""
    for part in _compiled(_KEY_TEXT).finditer(text, start, limit):
        if part[0].strip("+/"):
            yield part


def _skip_gap(text: str, start: int, limit: int) -> int:
    gap = _compiled(_KEY_GAP).match(text, start, limit)
    return gap.end() if gap else start


def _next_key_line(text: str, start: int, limit: int) -> re.Match[str] | None:
    due = _skip_gap(text, start, limit)
    quotes = text.count('"', start, due) + text.count("'", start, due)
    in_code = quotes % 2 == 1  # a string was closed, and no other opened
    for part in _key_parts(text, due, limit):
        if part.start() > due + _KEY_REACH:
            break
        line = part[0]
        if part.start() == due and not in_code:
            believable = len(line) >= _KEY_LINE
        else:
            believable = len(line) >= _KEY_LINE_IN_CODE and _looks_random(line)
        abridged = len(line) < _JUDGED and text.startswith("...", part.end())
        if believable and not abridged and not _is_placeholder(line):
            return part
    return None


def _end_of_cut_key(text: str, end: int, limit: int) -> int:
    """Where a key with no footer ends, given the end of its first line."""
    while line := _next_key_line(text, end, limit):
        end = line.end()
    stub = _compiled(_KEY_TEXT).match(text, _skip_gap(text, end, limit), limit)
    if stub and len(stub[0]) > 3 and not _is_words(stub[0]):
        return stub.end()
    return end
