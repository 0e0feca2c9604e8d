"""The declaration of each change that can be asked of a pool, by its kind of target."""

# Importing a module enters its actions in ACTIONS.
# ruff: noqa: F403
from scheduler_core.model.actions.accounts import *
from scheduler_core.model.actions.base import *
from scheduler_core.model.actions.daemons import *
from scheduler_core.model.actions.jobs import *
from scheduler_core.model.actions.machines import *
from scheduler_core.model.actions.whole_pool import *
