"""`condor-tui profile`: list, save and remove profiles, and choose the default."""

from dataclasses import replace

from condor_tui.cli.invocation import Invocation
from condor_tui.cli.output.streams import ExitStatus, print_json, print_note, print_table
from condor_tui.columns.column import Column
from condor_tui.common.paths import settings_path
from condor_tui.settings.file import change_settings, load_settings
from condor_tui.settings.model import Profile, Settings
from condor_tui.settings.source_spec import command_line
from scheduler_core.pools import BadRequest


def profile(run: Invocation) -> ExitStatus:
    verb, name = run.args.verb, run.args.name
    if verb != "save" and (run.args.production or run.args.default):
        raise BadRequest("--production and --default go with `profile save`")
    if verb == "list":
        _list(load_settings(), as_json=run.args.json)
        return ExitStatus.DONE
    if verb == "default":
        change_settings(lambda old: replace(old, default=name and old.profile(name).name))
    elif name is None:
        raise BadRequest(f"write `profile {verb} NAME`")
    elif verb == "remove":
        change_settings(lambda old: old.without(name))
    else:
        change_settings(lambda old: _saved(run, old))
    print_note(f"Saved {settings_path()}")
    return ExitStatus.DONE


def _saved(run: Invocation, settings: Settings) -> Settings:
    """A profile that is saved again keeps its columns and filters."""
    args, chosen = run.args, run.named_profile
    if chosen is None:
        raise BadRequest("name the pool to save, as in `--ssh admin@head profile save NAME`")
    preferences = settings.profiles.get(args.name.lower(), chosen).preferences
    if args.theme:
        from condor_tui.tui.themes import load_themes

        preferences = replace(preferences, theme=load_themes().choose(args.theme))
    saved = replace(
        chosen,
        name=args.name,
        read_only=run.is_read_only,
        production=args.production or chosen.production,
        syslog=run.wants_syslog,
        preferences=preferences,
    )
    settings = settings.with_profile(saved)
    return replace(settings, default=args.name) if args.default else settings


def _list(settings: Settings, *, as_json: bool) -> None:
    profiles = settings.profiles.values()
    if as_json:
        print_json([_as_json(each, settings) for each in profiles])
        return
    columns = (
        Column("NAME", lambda each, _: each.name),
        Column("MARKS", lambda each, _: ", ".join(settings.marks(each))),
        Column("SOURCE", lambda each, _: command_line(each.options)),
    )
    print_table(columns, profiles, 0)


def _as_json(each: Profile, settings: Settings) -> dict[str, object]:
    return {
        "name": each.name,
        "source": each.options,
        "read_only": each.read_only,
        "production": each.production,
        "syslog": each.syslog,
        "default": settings.is_default(each.name),
    }
