"""A decision in words."""

from muonsight.runtime.feedback import duration
from muonsight.screening.verdicts import ALARM, CLEAR, Decision, Finding


def _roughly(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def headline(decision: Decision) -> str:
    if decision.verdict == ALARM:
        chance = "under 1e-06" if decision.p_value < 1e-6 else f"{decision.p_value:.2g}"
        return f"ALARM. The chance of so much evidence with nothing amiss is {chance}."
    if decision.verdict == CLEAR:
        return "CLEAR."
    assert decision.longer
    total = f", about {duration(decision.hours * decision.longer)} in all" if decision.hours else ""
    return f"INCONCLUSIVE. It needs a scan {_roughly(decision.longer)} times as long{total}."


def finding_in_words(finding: Finding) -> str:
    place = ", ".join(str(round(coordinate)) for coordinate in finding.center)
    within = f", in {finding.touches}" if finding.touches else ""
    rivals = f" It could as well be in {' or '.join(finding.rivals)}." * bool(finding.rivals)
    weak = f" That alone could be chance (p = {finding.p_value:.2g})." * (finding.p_value > 0.01)
    return (
        f"About {_roughly(finding.mass)} kg {finding.kind} matter at ({place}){within}, over about "
        f"{finding.size:.0f} mm.{rivals}{weak}"
    )


def remarks(decision: Decision) -> list[str]:
    limit, fitted = decision.limit_kg, decision.fitted
    found = [
        f"A lump of heavy metal of up to {limit:g} kg could have been missed."
        if limit
        else "This scan is too short to rule out a lump of heavy metal of any size."
    ]
    if decision.unseen >= 0.005:
        found.append(
            f"Too few muons cross {decision.unseen:.0%} of the volume to say anything of it."
        )
    allowed = [
        f"{move['of']} moved by ({', '.join(f'{mm:g}' for mm in move['mm'])}) mm"
        for move in fitted.get("moves", ())
    ]
    allowed += [
        f"the density of {each.get('material', each['of'])} {each['factor'] - 1:+.1%}"
        for each in fitted.get("densities", ())
    ]
    if "momentum_scale" in fitted:
        allowed.append(f"a momentum scale of {fitted['momentum_scale']:g}")
    if fitted.get("electrons"):
        allowed.append(f"{fitted['electrons']:.2f} electrons for each muon")
    return found + [f"Fitted and allowed for: {'; '.join(allowed)}."] * bool(allowed)


def in_words(decision: Decision) -> list[str]:
    return [headline(decision), *map(finding_in_words, decision.findings), *remarks(decision)]
