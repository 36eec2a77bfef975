"""The PyMC model that NUTS runs on: sufficient statistics in, and every number an input."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor import In, Out
from pytensor.compile.maker import FunctionMaker
from pytensor.compile.mode import get_mode
from pytensor.graph.replace import graph_replace
from pytensor.scalar import get_scalar_type

from plainbayes.inference.graphs import changes, summed
from plainbayes.inference.graphs.incomplete import with_own_functions
from plainbayes.inference.graphs.jointly import whiten_jointly
from plainbayes.inference.graphs.linear import linear_predictor
from plainbayes.inference.graphs.priors import constrain, log_prior
from plainbayes.inference.graphs.signature import Signature
from plainbayes.inference.graphs.squares import sum_of_squares
from plainbayes.inference.graphs.vectorising import AddEffects, MatrixVector, vectorised
from plainbayes.maths import triangular
from plainbayes.maths.arrays import Tensor
from plainbayes.modelling.symbolic import Symbol, within
from plainbayes.modelling.terms.base import Centring
from plainbayes.modelling.terms.paths import ONE_STEP


def sampling_model(signature: Signature) -> tuple[Any, dict[str, Tensor], list[Tensor]]:
    """The model, its inputs by name, and what the signature's `moved` variables become."""
    with pm.Model(model=None) as model:
        inputs = signature.inputs
        data = {name: pm.Data(name, np.ones((2,) * rank, dtype)) for name, dtype, rank in inputs}
        graph = _Graph(signature, data)
        graph.share_noise()
        graph.add_arguments()
        graph.add_regressions()
        arguments = signature.family.in_order(graph.arguments)
        cells = within(data, "cells")
        if squares := within(data, "squares"):
            coefficients = [x for _, term in sorted(graph.whitened.items()) for x in term]
            cells["squares"] = cells["squares"] + sum_of_squares(_joined(coefficients), squares)
        if weights := graph.node_weights:
            likelihood = summed.log_likelihood(signature.family, data, weights[0], arguments)
        else:
            likelihood = signature.family.fast_log_likelihood(cells, *arguments)
        pm.Potential("likelihood", likelihood)
    return model, data, [graph.moved[name] for name in signature.moved]


@dataclass(frozen=True)
class _Graph:
    """The model as it is being built."""

    signature: Signature
    data: dict[str, Tensor]
    arguments: dict[str, Symbol] = field(default_factory=dict)
    moved: dict[str, Tensor] = field(default_factory=dict)
    settled: dict[int, Symbol] = field(default_factory=dict)  # by slot
    steps: dict[int, Tensor] = field(default_factory=dict)  # a series' noise in one step, in sds
    coefficients: dict[str, list[Tensor]] = field(default_factory=dict)  # so far, by argument
    node_weights: list[Tensor] = field(default_factory=list)  # of a term that is summed out
    whitened: dict[int, list[Tensor]] = field(default_factory=dict)  # joint terms' coefficients

    def share_noise(self) -> None:
        """Settle the slots of the family's spread and a series' sd, if they move together."""
        for number, term in enumerate(self.signature.terms):
            if not term.shared:
                continue
            others = {
                self.signature.slots[k].role: self._parameter(k, self._free(k)).x
                for k in self._slots_of(number)
                if k not in term.shared
            }
            step = term.kind.transition({"sd0": 1.0, **others}, ONE_STEP)[1]  # type: ignore[attr-defined]
            self.steps[number] = step
            own, sd = map(self._free, term.shared)
            moved = changes.share_noise(own, sd, step, within(self.data, "noise"))
            for k, free in zip(term.shared, moved, strict=True):
                self.moved[f"slot{k}"] = free[None]
                self._parameter(k, free)

    def add_arguments(self) -> None:
        """Those without a formula. The last comes first, as the prior of mu may need sigma."""
        forms = {
            one.second_form.name: one for one in self.signature.family.arguments if one.second_form
        }
        for number in reversed(self._slots_of(None)):
            role = self.signature.slots[number].role
            self.arguments[role] = self._parameter(number, self._free(number))
            if (argument := forms.get(role)) and argument.second_form:
                values = {name: symbol.x for name, symbol in self.arguments.items()}
                value = argument.second_form.to_argument(values[role], values)
                self.arguments[argument.name] = Symbol.of(value)
        if "group" in self.data:
            for name, symbol in self.arguments.items():
                self.arguments[name] = symbol.take(self.data["group"]) if symbol.x.ndim else symbol

    def add_regressions(self) -> None:
        """The first comes last, as its centring may need the scale."""
        for name, link in reversed(self.signature.links):
            numbers = [k for k, term in enumerate(self.signature.terms) if term.argument == name]
            parameters: dict[int, dict[str, Tensor]] = {}
            for number in reversed(numbers):  # the spreads come before what they stretch
                parameters[number] = self._term_parameters(number, parameters)
            if numbers[0] not in self.whitened and any(
                self.signature.terms[k].joint for k in numbers
            ):
                self._whiten(numbers[0], parameters)
            if "squares.centre" in self.data:  # they take the place of the rows
                self.arguments[name] = Symbol.of(pt.zeros(()))
                continue
            terms = [
                (within(self.data, f"term{k}"), partial(self._coefficients, k, parameters[k]))
                for k in numbers
            ]
            eta = linear_predictor(self.data[f"offset.{name}"], terms, MatrixVector(), AddEffects())
            if self._has_ceiling(numbers[0]):
                eta = self._lowered(numbers[0], parameters[numbers[0]], eta)
            self.arguments[name] = link.symbolic(eta)

    def _has_ceiling(self, term: int) -> bool:
        """Whether it has the first argument's fixed coefficients, which must keep it below 1."""
        return term == 0 and "ceiling.direction" in self.data

    def _lowered(self, term: int, parameters: dict[str, Tensor], eta: Tensor) -> Tensor:
        """The term's priors are added here, as they are on the coefficients once lowered."""
        shift, log_jacobian = changes.lower(eta, self.data["ceiling.sharpness"])
        pm.Potential("ceiling", log_jacobian)
        lowered = parameters["coefficients"] + shift * self.data["ceiling.direction"]
        start = 0
        for number in self._slots_of(term):
            stop = start + self.data[f"length{number}"]
            self._parameter(number, lowered[start:stop])
            start = stop
        return eta + shift

    def _slots_of(self, term: int | None) -> list[int]:
        return [k for k, slot in enumerate(self.signature.slots) if slot.term == term]

    def _free(self, number: int) -> Tensor:
        slot = self.signature.slots[number]
        if slot.form == "constant" or number in self.settled:
            return None
        return pm.Flat(
            f"slot{number}", shape=(self.data[f"length{number}"],) if slot.vector else ()
        )

    def _parameter(self, number: int, free: Tensor) -> Symbol:
        """A slot's value. Its prior is added to the model."""
        if number in self.settled:
            return self.settled[number]
        slot, numbers = (
            self.signature.slots[number],
            [*within(self.data, f"prior{number}").values()],
        )
        if slot.form == "constant":
            return Symbol.of(numbers[0])
        if slot.form == "per_sigma":
            numbers[1] = numbers[1] * self.arguments["sigma"].x
        bounds = self.data.get(f"lower{number}"), self.data.get(f"upper{number}")
        value, log_jacobian = constrain(free, slot.ends, *bounds)
        pm.Potential(f"prior{number}", pt.sum(log_prior(slot.form, numbers, value) + log_jacobian))
        self.settled[number] = value
        return value

    def _term_parameters(self, term: int, later: dict[int, dict[str, Tensor]]) -> dict[str, Tensor]:
        """By role. A vector whose priors differ in form has several slots."""
        free = {number: self._free(number) for number in self._slots_of(term)}
        for number in free:
            if (tail := self.data.get(f"tail{number}")) is not None:
                free[number], log_jacobian = changes.draw_in(free[number], tail)
                pm.Potential(f"drawn_in{number}", log_jacobian)
                self.moved[f"slot{number}"] = free[number][None]
        if self.signature.terms[term].stretched:
            last = self._last_chain(self.signature.terms[term].argument)
            indexed = [k for k in sorted(later) if "sd0" in later[k] and k != last]
            sds = [
                later[k][f"sd{i}"] for k in indexed for i in range(self.signature.terms[k].latent)
            ]
            chain = None if last is None else self._chain(last, later[last])
            joined, data = _joined([*free.values()]), within(self.data, f"stretch{term}")
            moved, log_jacobian = changes.stretch(joined, sds, chain, data)
            pm.Potential(f"stretch{term}", log_jacobian)
            free = self._in_slots([*free], moved)
            self.moved.update({f"slot{number}": x for number, x in free.items()})
        if self.signature.terms[term].joint and not self.signature.terms[term].latent:
            self._whiten(term, later, _joined([*free.values()]))
            free = self._in_slots([*free], self.whitened[term][0])
            self.moved.update({f"slot{number}": x for number, x in free.items()})
        if term == 0 and (wall := within(self.data, "wall")):
            moved, log_jacobian = changes.bend(_joined([*free.values()]), wall)
            pm.Potential("wall", log_jacobian)
            free = self._in_slots([*free], moved)
        if self._has_ceiling(term):
            return {"coefficients": _joined([*free.values()])}
        parts: dict[str, list[Tensor]] = {}
        for number, variable in free.items():
            role = self.signature.slots[number].role
            parts.setdefault(role, []).append(self._parameter(number, variable).x)
        return {role: _joined(values) for role, values in parts.items()}

    def _whiten(
        self, fixed: int, parameters: dict[int, dict[str, Tensor]], free: Tensor = None
    ) -> None:
        """Move a regression's joint terms. `free` is the fixed term's variable, if it is one."""
        shapes, name = self.signature.terms, self.signature.terms[fixed].argument
        data, variance = within(self.data, f"joint.{name}"), self._variance(fixed)
        numbers = [k for k, x in enumerate(shapes) if x.joint and x.latent and x.argument == name]
        z, q, roots = [] if free is None else [free], [], {}
        for k in numbers:
            length = self.data[f"term{k}.length"]
            z += [pm.Flat(f"z{k}_{i}", shape=(length,)) for i in range(shapes[k].latent)]
            roots[k] = triangular.inverse(shapes[k].kind.factor(parameters[k], shapes[k].latent))
            q += [variance * entry for entry in triangular.gram(roots[k])]
        given = [*parameters[fixed].values()] if free is None else []
        found, density = whiten_jointly(
            _joined(z), _joined([pt.stack(q), *given]), pt.sqrt(variance), data
        )
        density, start = density[0], 0
        if free is not None:
            start = data["axes"].shape[0]
            self.whitened[fixed] = [found[:start]]
        for k, root in roots.items():
            length, effects = self.data[f"term{k}.length"], self.whitened.setdefault(k, [])
            for i, row in enumerate(root):
                effects.append(found[start : start + length])
                self.moved[f"z{k}_{i}"] = standard = triangular.dot(row, effects)
                density += length * pt.log(row[i]) - pt.sum(pt.sqr(standard)) / 2
                start += length
        pm.Potential(f"joint{fixed}", density)

    def _in_slots(self, numbers: list[int], joined: Tensor) -> dict[int, Tensor]:
        found, start = {}, 0
        for number in numbers:
            stop = start + self.data[f"length{number}"]
            found[number], start = joined if len(numbers) == 1 else joined[start:stop], stop
        return found

    def _coefficients(
        self, number: int, parameters: dict[str, Tensor], eta: Tensor
    ) -> list[Tensor]:
        term, data = self.signature.terms[number], within(self.data, f"term{number}")
        if term.summed:
            effects, log_weights = summed.at_nodes(parameters["sd0"], eta, data)
            self.node_weights.append(log_weights)
            return [effects]
        if term.joint and term.latent:
            return self.whitened[number]
        names = [f"z{number}_{i}" for i in range(term.latent)]
        standard = [pm.Flat(name, shape=(data["length"],)) for name in names]
        log_jacobian, found = 0.0, None
        earlier, variance = self.coefficients.setdefault(term.argument, []), self._variance(number)
        if term.centred is Centring.BLOCKS:
            factor = term.kind.factor(parameters, term.latent)
            standard, log_jacobian = changes.centre_blocks(standard, factor, variance, eta, data)
        elif term.centred is Centring.DENSE and "weight" in data:
            scale = self.signature.family.scale
            assert scale is not None
            standard[0], log_jacobian = changes.centre_reweighed(
                standard[0], parameters["sd"], pt.sqr(self.arguments[scale.name].x), eta, data
            )
        elif term.centred is Centring.DENSE:
            standard[0], log_jacobian = changes.centre_dense(
                standard[0], parameters["sd"], variance, earlier, data
            )
        elif term.centred is Centring.CHAIN:
            chain = self._chain(number, parameters)
            standard[0], states, log_jacobian = chain.centre(standard[0], eta)
            found = [states]
        if standard:
            self.moved.update(zip(names, standard, strict=True))
            density = log_jacobian - sum(pt.sqr(one) for one in standard) / 2
            pm.Potential(f"standard{number}", pt.sum(density))
        found = found or term.kind.coefficients(parameters, standard, data)
        earlier += found
        return found

    def _chain(self, number: int, parameters: dict[str, Tensor]) -> changes.Chain:
        kind, data = self.signature.terms[number].kind, within(self.data, f"term{number}")
        carried, noise = kind.transition(parameters, data)  # type: ignore[attr-defined]
        return changes.Chain(carried, noise, self._variance(number), data)

    def _last_chain(self, argument: str) -> int | None:
        terms = enumerate(self.signature.terms)
        chains = [k for k, x in terms if x.argument == argument and x.centred is Centring.CHAIN]
        return max(chains, default=None)

    def _variance(self, number: int) -> Tensor:
        """What divides a term's information about the first argument, if its scale has no formula.

        A series can take the place of the noise, so the terms before one do not follow the scale.
        But another series can take the place of both, and follows their sum.
        """
        argument = self.signature.terms[number].argument
        terms, last = self.signature.terms, self._last_chain(argument)
        if last is not None and last != number:
            if not terms[last].shared or terms[number].centred is not Centring.CHAIN:
                return 1.0
            sd = self.settled[terms[last].shared[1]].x
            return self._variance(last) + pt.sqr(sd * self.steps[last])
        if shared := self.signature.terms[number].shared:
            noise, own = within(self.data, "noise"), self.settled[shared[0]]
            return noise["base"] + noise["factor"] * pt.exp(noise["power"] * own.log)
        family = self.signature.family
        if argument != family.first.name or not family.scale:
            return 1.0
        has_formula = family.scale.name in dict(self.signature.links)
        return 1.0 if has_formula else pt.sqr(self.arguments[family.scale.name].x)


def _joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else pt.concatenate(parts)


def density_graph(signature: Signature) -> Any:
    """From (*variables, *inputs) to (logp, *gradients, *moved), rewritten for Numba.

    Single numbers go in and out as plain floats, because each array operation that is spared
    saves a good part of a second of compiling.
    """
    model, data, moved = sampling_model(signature)
    variables = [model.rvs_to_values[model[name]] for name, _ in signature.variables]
    originals = [*variables, *data.values()]
    arguments = [
        pt.tensor(dtype=one.dtype, shape=(None,) * one.ndim)
        if one.ndim
        else get_scalar_type(one.dtype)()
        for one in originals
    ]
    tensors = [pt.as_tensor_variable(argument) for argument in arguments]
    logp, *moved = graph_replace(
        [model.logp(), *model.replace_rvs_by_values(moved)],
        dict(zip(originals, tensors, strict=True)),
        strict=False,
    )
    logp = with_own_functions(logp)
    gradients = pt.grad(logp, tensors[: len(variables)], disconnected_inputs="ignore")
    outputs = [
        Out(one if one.ndim else pt.scalar_from_tensor(one), borrow=True)
        for one in (logp, *gradients, *moved)
    ]
    mode = get_mode("NUMBA").including("local_remove_all_assert")
    mode = vectorised(mode) if signature.terms else mode
    inputs = [In(one, borrow=True, mutable=False) for one in arguments]
    return FunctionMaker(inputs, outputs, mode, on_unused_input="ignore").fgraph
