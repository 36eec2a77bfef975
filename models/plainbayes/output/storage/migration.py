"""Rewrite an earlier format's manifest as the present one. Blobs and draws stay as they are."""

from typing import Any

_FIRST_ARGUMENTS = {
    "binomial": "p",
    "beta_binomial": "p",
    "poisson": "rate",
    "negative_binomial": "rate",
    "normal": "mu",
    "student_t": "mu",
}


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has one design, and splits the request in two.

    It lists the default priors apart, and holds the audit's numbers under `figures`.
    """
    model = manifest["model"]
    specification = model["specification"]
    request = {name: specification[name] for name in ("family", "formula", "size", "by", "pool")}
    priors = {
        key: {**one, "default": key in model["defaults"]}
        for key, one in specification["priors"].items()
    }
    regressions = {}
    if specification["design"]:
        regressions[_FIRST_ARGUMENTS[specification["family"]]] = {
            "formula": specification["formula"],
            "link": specification["link"],
            "design": specification["design"]["design"],
        }
    posterior = dict(manifest["posterior"])
    if audit := posterior.get("audit"):
        counts = {name: int(float(audit["figures"][name])) for name in ("divergences", "attempts")}
        posterior["audit"] = audit | audit["figures"] | counts
    model = {
        "request": request | model["asked"],
        "regressions": regressions,
        "priors": priors,
        "observations": model["observations"],
    }
    return {**manifest, "model": model, "posterior": posterior}
