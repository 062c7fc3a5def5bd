"""The keys and tokens that can be recognised by their shape. `secrets` searches for them."""

from typing import NamedTuple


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
