"""`samebits serve`: a language model behind OpenAI's HTTP API."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from samebits.evidence.signing.keys import fingerprint, signing_key
from samebits.extras import extra
from samebits.model.api import Model
from samebits.terminal import progress


def command(
    model: Annotated[str, Argument(help="A folder, or a Hugging Face name: OWNER/NAME[@COMMIT].")],
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 is any free one.")] = 8000,
    device: Annotated[
        str, Option(metavar="NAME", help="auto (a GPU, else cpu), cpu, or an adapter's name.")
    ] = "auto",
    key: Annotated[
        Path | None, Option(metavar="FILE", help="The private key to sign with. Default: yours.")
    ] = None,
    api_key: Annotated[
        str | None,
        Option(metavar="SECRET", envvar="SAMEBITS_API_KEY", help="What clients must send."),
    ] = None,
    name: Annotated[
        str | None, Option(metavar="TEXT", help="What clients call the model. Default: MODEL.")
    ] = None,
    batch: Annotated[int, Option(min=1, metavar="N", help="The most choices in one step.")] = 64,
    queue: Annotated[int, Option(min=1, metavar="N", help="The most unfinished choices.")] = 1024,
    cache_tokens: Annotated[
        int | None, Option(min=1, metavar="N", help="The tokens that the cache holds in all.")
    ] = None,
) -> None:
    """Serve a language model with OpenAI's API, and print its address.

    One request has one answer, whatever else is being served, and can ask for a signed receipt.
    """
    for package in ("starlette", "uvicorn"):
        extra(package, "serve")
    from samebits.server.listening import Server, listen, url_of
    from samebits.server.service import Service

    with listen(host, port, api_key) as listener, suppress(KeyboardInterrupt):
        signer = signing_key(key)
        loaded = Model(model, device=device, numerics=2)
        engine = loaded.engine(cache_tokens=cache_tokens, batch=batch, queue=queue)
        service = Service(loaded, engine, name or model, signer)
        service.warm_up()
        progress(f"{service.name} on {loaded.device}, with a context of {engine.context} tokens")
        progress(f"receipts are signed by {fingerprint(signer.public_key())}; Ctrl-C stops")
        print(url_of(listener), flush=True)
        Server(service, api_key).run([listener])
