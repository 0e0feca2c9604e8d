"""Writing ads in each form, and comparing them by their values."""

from scheduler_core.classad import evaluate, write_ads
from tests.support.classad_oracle import encoded

FORMS = ["long", "new", "json"]


def text_of(ads, form):
    return "".join(write_ads(ads, form))


def values(ad):
    return {name: encoded(evaluate(f"MY.'{name}'", ad)) for name in ad}
