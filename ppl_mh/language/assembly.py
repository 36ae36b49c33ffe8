"""From an outline to the Joint: settle each name after those it needs, then add the factors."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ppl_mh.algebra.logic import where
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import reduction
from ppl_mh.algebra.terms import TRUE, Term, count, data, ordered
from ppl_mh.errors import ModelError
from ppl_mh.language.axes import Axes
from ppl_mh.language.definitions import Definer
from ppl_mh.language.densities import Factors
from ppl_mh.language.distributions.base import Condition
from ppl_mh.language.energies import check_energy
from ppl_mh.language.holes import Holes, gather_holes, with_gaps
from ppl_mh.language.joint import Joint, Quantity, Variable
from ppl_mh.language.labels import find_gaps, is_text
from ppl_mh.language.limits import EXACT, MAX_ELEMENTS
from ppl_mh.language.namespace import Namespace
from ppl_mh.language.ordering import components
from ppl_mh.language.outline import Outline, innermost
from ppl_mh.language.regions import Region, coverage, first_element, region_of, regions_of
from ppl_mh.language.syntax import Mistake, Statement, blame
from ppl_mh.language.translation import Scope, Sketcher, Translator
from ppl_mh.language.typeset import typeset
from ppl_mh.language.unknowns import (
    Hull,
    assumed_hull,
    check_assumptions,
    inductive_hull,
    stated_hull,
)


class Assembly:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.axes = outline, Axes(outline)
        self.namespace = Namespace(outline, self.axes)
        self.translator = Translator(self.namespace)
        self.regions: dict[Statement, Region] = {}
        self.variables: dict[str, Variable] = {}  # by the name that the user wrote
        self.holes: dict[str, Holes] = {}
        self.filled: dict[str, Term] = {}  # data with gaps, and a harmless value in each
        self.partly: dict[str, int] = {}  # how many values of some data the statements are about

    def joint(self) -> Joint:
        outline = self.outline
        self.axes.settle(self.translator.whole)
        self._stretch_open_axes()
        for name in outline.unknowns if outline.raw else ():
            with blame(self._first_use(name)):
                self._add_unknown(name, assumed_hull(outline.program.symbols.get(name)))
        needs = {
            name: [n for s in statements for n in outline.reads[s]]
            for name, statements in outline.declared.items()
        }
        for group in components(needs):
            if len(group) > 1 or group[0] in needs[group[0]]:
                self._refuse_cycle(group)
            self._settle(group)
        if not self.variables:
            raise ModelError("the model has no unknowns: every name is data or a definition")
        density = Factors(self.namespace, self.variables.values())
        for statement in outline.program.statements:
            with blame(statement):
                self._add_factors(statement, density)
        for name, symbol in outline.program.symbols.items():
            if name in self.namespace.entries:
                term = self.filled.get(name, self.namespace[name].term)
                check_assumptions(symbol, term, defined=bool(outline.stated(name, "=")))
        return self._collect(density)

    def _first_use(self, name: str) -> Statement:
        return next(s for s, read in self.outline.reads.items() if name in (s.name, *read))

    def _stretch_open_axes(self) -> None:
        """An axis that nothing else measures is as long as its subscripts need."""
        outline, sketcher = self.outline, Sketcher(self.namespace)
        keys = [(name, k) for name, rank in outline.ranks.items() for k in range(rank)]
        axes = {self.axes[key] for key in keys if self.axes[key].length is None}
        axes = {axis for axis in axes if self.axes.is_open(axis)}
        for statement in outline.program.statements if axes else ():
            with blame(statement):
                if statement.left:
                    for k, tree in enumerate(statement.subscripts):
                        if self.axes[statement.name, k] in axes:
                            names = {i: sketcher.index(i) for i in outline.loose_indices(tree)}
                            term = sketcher.term(tree, Scope(names))
                            sketcher.uses.append(((statement.name, k), term, TRUE))
                elif outline.raw and not outline.left_indices[statement]:
                    sketcher.term(statement.right, Scope())
        for key, subscript, context in sketcher.uses:
            if (axis := self.axes[key]) in axes and not subscript.unknowns:
                top, used = subscript.high, where(context, subscript, -1)
                if used.indices and not used.unknowns and 0 < count(used.indices) <= MAX_ELEMENTS:
                    top = float(evaluate(reduction("largest", used, *ordered(used.indices))))
                top = -1 if math.isnan(top) else min(max(top, -1), EXACT)
                axis.length = max(axis.length or 0, int(top) + 1)

    def _refuse_cycle(self, group: list[str]) -> None:
        """The product of conditionals that go round in a circle is not the joint they came from."""
        outline = self.outline
        if any(outline.ranks[n] or n in outline.columns or outline.stated(n, "in") for n in group):
            return
        for statement in (s for name in group for s in outline.stated(name, "~")):
            others = ", ".join(name for name in group if name != statement.name)
            with blame(statement):
                raise Mistake(
                    f"the distribution of {statement.name} depends on {statement.name} itself"
                    + f", through {others}" * bool(others)
                    + "; state each unknown given earlier ones, or write the joint density in logp"
                )

    def _settle(self, group: list[str]) -> None:
        """Names that need each other: first their unknown elements, then their definitions."""
        defined, partial = {}, set()
        for name in group:
            statements = self.outline.declared[name]
            with blame(statements[0]):
                shape = self.axes.shape(name, self.outline.ranks[name])
                regions = regions_of(statements, self.translator)
                self.regions.update(zip(statements, regions, strict=True))
                covered = coverage(regions, shape)
                random = [r for r in regions if r.statement.kind != "="]
                if name in self.outline.columns:
                    self._observe(name, random, shape)
                    if covered is not None:
                        self.partly[name] = int(covered.sum())
                elif len(random) == len(regions):
                    if covered is not None:
                        hint = "; subscripts are positions, from 0, and an index runs over them all"
                        raise Mistake(f"no statement covers {first_element(name, ~covered)}{hint}")
                    self._add_unknown(name, inductive_hull(random, self.namespace))
                else:
                    defined[name] = [r for r in regions if r not in random]
                    partial |= {name} if covered is not None else set()
                    if random:
                        masks = {region: region.mask(shape) for region in random}
                        holes = self._add_holes(name, "free", masks, defined=defined[name])
                        self.namespace.entries[name] = holes.entry
        Definer(self.namespace, defined, partial).define_all()

    def _add_unknown(self, name: str, hull: Hull) -> None:
        rank = self.outline.ranks[name]
        array = hull.array(name, self.axes.shape(name, rank))
        if not array.size:
            raise Mistake(f"{name} has no elements: its shape is {array.shape}")
        indices, dims = self.namespace.put(array).indices, self.axes.dims(name, rank)
        self.variables[name] = Variable(array, indices, dims, hull.space, hull.levels)

    def _observe(self, name: str, regions: list[Region], shape: tuple[int, ...]) -> None:
        values, regions = (
            self.namespace.values(name),
            [r for r in regions if r.statement.kind == "~"],
        )
        gaps = None if is_text(values) or not regions else find_gaps(values)
        if gaps is None:
            self.namespace[name]
            return
        masks = {region: region.mask(shape) & gaps for region in regions}
        if np.any(left := gaps & ~np.any(list(masks.values()), axis=0)):
            raise Mistake(
                f"{name} has a gap that no `~` covers, at {self.namespace.rows(name, left)}"
            )
        families = [innermost(region.statement.right)[0] for region in regions]
        if vector := [f.__name__ for f in families if f.rank and f.space != "real"]:
            rows = self.namespace.rows(name, gaps)
            raise Mistake(f"{name} has a gap at {rows}, which {vector[0]} cannot impute")
        alone = not self.outline.is_read(name) and not any(f.rank for f in families)
        holes = self._add_holes(name, "unobserved", masks, predictive=alone)
        self.filled[name], self.namespace.entries[name] = with_gaps(
            name, values, holes, self.namespace
        )

    def _add_holes(
        self,
        name: str,
        suffix: str,
        masks: dict[Region, np.ndarray],
        predictive: bool = False,
        defined: Sequence[Region] = (),
    ) -> Holes:
        if not any(mask.any() for mask in masks.values()):
            raise Mistake(f"no element of {name} is left to be unknown")
        holed = [region for region, mask in masks.items() if mask.any()]
        hull = (
            inductive_hull(holed, self.namespace, defined)
            if defined
            else stated_hull(holed, self.namespace)
        )
        self.holes[name] = holes = gather_holes(
            name, suffix, masks, hull, self.namespace, predictive
        )
        self.variables[name] = variable = holes.variable
        entry = replace(holes.entry, indices=variable.indices, term=variable.element, covered=TRUE)
        self.namespace.entries[variable.name] = entry
        self.axes[variable.name, 0].length = variable.array.size
        return holes

    def _add_factors(self, statement: Statement, density: Factors) -> None:
        name, origin = statement.name, statement.origin
        if statement.kind in ("~", "in"):
            region, holes = self.regions[statement], self.holes.get(name)
            density.state(
                region, self.filled.get(name), holes if holes and region in holes.places else None
            )
        elif statement.kind == "require":
            region = region_of(statement, self.translator)
            holds = self.translator.condition(statement.right, region.scope)
            self.translator.check_size(holds)
            if count(region.indices):
                density.constrain(
                    [Condition(holds, "this cannot hold", holds)], region.guard, origin
                )
        elif statement.kind != "=":
            term = self.translator.expression(statement.right, Scope())
            if statement.kind == "energy":
                check_energy(term, self.variables.values(), self.namespace)
            if not term.unknowns and not math.isfinite(evaluate(term)):
                raise Mistake(f"this is always {float(evaluate(term))}")
            density.add(term if statement.kind == "logp" else -term, (), origin)

    def _collect(self, density: Factors) -> Joint:
        outline, entries = self.outline, self.namespace.entries
        definitions: list[Quantity] = []
        observed: list[Quantity] = []
        constants: list[Quantity] = []
        for name, rank in outline.ranks.items():
            if name not in entries or (name in outline.unknowns and name not in self.holes):
                continue
            entry = entries[name]
            term = where(entry.covered, entry.term, data("undefined", math.nan)[()])
            if name in self.filled:
                term = data(name, self.namespace.values(name))[entry.indices]
            quantity = Quantity(name, entry.indices, self.axes.dims(name, rank), term)
            if name in outline.columns:
                (observed if outline.is_observed(name) else constants).append(quantity)
            elif entry.term.unknowns:
                definitions.append(quantity)
        label_columns = []
        for (name, axis), array in self.namespace.codes.items():
            rank = len(array.shape)
            indices, dims = self.axes.indices(name, rank), self.axes.dims(name, rank)
            shown = array.name if array.name != name else self.namespace.unused(f"{name}_index")
            constants.append(Quantity(shown, indices, dims, array[indices]))
            key = next(member for member in axis.members if isinstance(member, tuple))
            label_columns.append((name, self.axes.dims(key[0], outline.ranks[key[0]])[key[1]]))
        coords = self.axes.coords | {h.variable.dims[0]: h.labels for h in self.holes.values()}
        # A column of numbers can name a dim and be data too, which one dataset cannot hold.
        constants = [
            replace(q, name=self.namespace.unused(f"{q.name}_value")) if q.name in coords else q
            for q in constants
        ]
        order = list(outline.ranks if outline.raw else outline.declared)
        statements = outline.program.statements
        return Joint(
            variables=tuple(self.variables[name] for name in order if name in self.variables),
            factors=tuple(density.factors),
            definitions=tuple(definitions),
            observed=tuple(observed),
            constants=tuple(constants),
            coords=coords,
            text="\n".join(statement.origin.text for statement in statements),
            latex=tuple(map(typeset, statements)),
            notes=(*self._notes(observed), *self.axes.notes),
            sampled=tuple(density.sampled),
            label_columns=tuple(label_columns),
        )

    def _notes(self, observed: list[Quantity]) -> list[str]:
        outline, sizes = self.outline, []
        for q in observed:
            part = f"{self.partly[q.name]:,} of " if q.name in self.partly else ""
            sizes.append(f"{q.name} ({part}{_counted(count(q.indices), 'value')})")
        notes = [f"Observed: {', '.join(sizes)}."] if observed else []
        unused = [n for n, c in outline.columns.items() if n not in outline.ranks and c.values.ndim]
        if unused and not observed and not outline.has_raw_term:
            notes.append(f"Nothing is observed: {unused[0]}, in the data, is not in the model.")
        for name in self.filled:
            variable, gaps = self.variables[name], np.isnan(self.namespace.values(name))
            notes.append(
                f"{name} has {_counted(variable.array.size, 'gap')}, imputed as {variable.name}: "
                f"{self.namespace.rows(name, gaps).removesuffix('.')}."
            )
        return notes


def _counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"
