"""Each command's parameters."""

import json
from typing import Annotated

import typer

import raysad
from raysad.cli import options, printing
from raysad.cli.options import parsed
from raysad.errors import shown

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)


def _show_version(asked: bool) -> None:
    if asked:
        print(raysad.__version__)
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Find unusual behaviour in fixed-camera footage, with no labelled anomalies."""


@app.command()
def demo(
    out: options.Out = "raysad-demo", seed: int = 0, overwrite: options.Overwrite = False
) -> None:
    """Train and score on a synthetic scene."""
    found = raysad.demo(out, seed=seed, overwrite=overwrite)
    print("A synthetic scene of walkers, with a runner, a fall and an odd arm.")
    printing.pose_results(found.poses, f"{out}/results")
    print("\nA synthetic crowd, with a wrong-way walker, a runner, a weaver and a short cut.")
    printing.crowd_results(found.crowd, f"{out}/crowd-results")


@app.command()
def train(
    poses: options.Poses,
    out: options.Out,
    recipe: options.Recipe = None,
    config: options.Config = None,
    settings: options.Set = None,
    seed: options.Seed = None,
    false_alarms_per_hour: options.Rate = None,
    address: options.Address = None,
    workers: options.Workers = None,
    gpu: options.Gpu = False,
    format: options.Format = None,
    fps: options.Fps = None,
    frame_size: options.FrameSize = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn how people normally move, from poses with nothing unusual in them."""
    printing.trained(raysad.train(**parsed(locals())), shown(out))


@app.command()
def calibrate(
    model: options.Model,
    poses: options.Poses,
    out: options.Out,
    false_alarms_per_hour: options.Rate = None,
    config: options.Config = None,
    settings: options.Set = None,
    seed: options.Seed = None,
    address: options.Address = None,
    workers: options.Workers = None,
    gpu: options.Gpu = False,
    format: options.Format = None,
    fps: options.Fps = None,
    frame_size: options.FrameSize = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Set a model's thresholds anew, on normal poses that it was not trained on."""
    printing.calibrated(raysad.calibrate(**parsed(locals())), shown(out))


@app.command()
def score(
    model: options.Model,
    poses: options.Poses,
    out: options.Out,
    false_alarms_per_hour: options.Rate = None,
    config: options.Config = None,
    settings: options.Set = None,
    seed: options.Seed = None,
    address: options.Address = None,
    workers: options.Workers = None,
    gpu: options.Gpu = False,
    format: options.Format = None,
    fps: options.Fps = None,
    frame_size: options.FrameSize = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Say who moved unusually, when, and with which part of the body."""
    printing.pose_results(raysad.score(**parsed(locals())), shown(out))


@app.command()
def crowd(
    source: Annotated[
        str,
        typer.Argument(
            metavar="VIDEO_OR_TRACKS", help="Video, frames, tracks or poses; a file or a folder."
        ),
    ],
    out: options.Out,
    one_scene: Annotated[
        bool, typer.Option("--one-scene", help="Pool the clips: one camera took them all.")
    ] = False,
    recipe: options.Recipe = None,
    config: options.Config = None,
    settings: options.Set = None,
    seed: options.Seed = None,
    address: options.Address = None,
    workers: options.Workers = None,
    format: options.Format = None,
    fps: options.Fps = None,
    frame_size: options.FrameSize = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Say which paths do not fit their scene, and why. Needs no training."""
    printing.crowd_results(raysad.crowd(**parsed(locals())), shown(out))


@app.command()
def tune(
    poses: options.Poses,
    out: options.Out,
    trials: Annotated[int, typer.Option(metavar="N")] = 16,
    validation: Annotated[
        str | None, typer.Option(metavar="POSES", help="Labelled poses to rank trials on.")
    ] = None,
    labels: Annotated[str | None, typer.Option(metavar="PATH", help="Their labels.")] = None,
    protocol: options.Protocol = None,
    recipe: options.Recipe = None,
    config: options.Config = None,
    settings: options.Set = None,
    seed: options.Seed = None,
    address: options.Address = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Ray workers for each trial.")
    ] = None,
    gpu: options.Gpu = False,
    format: options.Format = None,
    fps: options.Fps = None,
    frame_size: options.FrameSize = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Search λ1, λ2, η and δ, and train the best settings."""
    printing.study(raysad.tune(**parsed(locals())), shown(out))


@app.command()
def serve(
    model: options.Model,
    host: Annotated[
        str, typer.Option(help="Beyond loopback, RAYSAD_API_TOKEN must be set.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N")] = 8000,
    min_replicas: Annotated[int, typer.Option(metavar="N", help="Scoring replicas when idle.")] = 1,
    max_replicas: Annotated[
        int | None, typer.Option(metavar="N", help="Under load; as many as fit, unless told.")
    ] = None,
    metrics_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="N", help="For Prometheus; any, unless told."),
    ] = None,
    false_alarms_per_hour: options.Rate = None,
    config: options.Config = None,
    settings: options.Set = None,
    address: options.Address = None,
    gpu: options.Gpu = False,
) -> None:
    """Score over HTTP and WebSocket, until interrupted."""
    raysad.serve(**parsed(locals()))


@app.command()
def render(
    results: options.Results,
    out: Annotated[str, typer.Option(metavar="FILE.mp4", help="The video to write.")],
    clip: Annotated[
        str | None, typer.Option(metavar="NAME", help="Where the results hold several.")
    ] = None,
    video: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Footage to draw over. Without it, no face shows."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw one clip's results as a video."""
    print(f"Video: {shown(raysad.render(**locals()))}")


@app.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="INPUT", help="Poses or tracks, in any format.")],
    out: Annotated[str, typer.Argument(metavar="OUTPUT", help="A .parquet or .csv file.")],
    format: options.Format = None,
    fps: options.Fps = None,
    frame_size: options.FrameSize = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write poses or tracks as raysad's own table."""
    print(f"Wrote {len(raysad.convert(**parsed(locals()))):,} rows to {shown(out)}")


@app.command()
def evaluate(
    results: options.Results,
    labels: Annotated[str, typer.Option(metavar="PATH", help="A label file or a folder of them.")],
    protocol: options.Protocol = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every measure as JSON.")] = False,
) -> None:
    """Compare results with labels."""
    measures = raysad.evaluate(results, labels, protocol=protocol)
    if as_json:
        print(json.dumps(measures, indent=1))
    else:
        printing.measures(measures)
