"""Text to a body of expressions. It also refuses what the grammar lets through and HCL forbids."""

from __future__ import annotations

import re
from decimal import Decimal
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from roust_protocol.errors import Problem, SpecError, quoted
from roust_protocol.hcl.grammar import TreeReader
from roust_protocol.hcl.source import Place, blaming, check_length
from roust_protocol.hcl.syntax import (
    MAX_DEPTH,
    SPLAT_ITEM,
    Attribute,
    Body,
    Call,
    Conditional,
    Constant,
    Expression,
    For,
    Index,
    ListOf,
    MapOf,
    Operation,
    Reference,
    Refusal,
    Splat,
    too_deep,
)
from roust_protocol.hcl.templates import Part, Span, assemble, unescape
from roust_protocol.hcl.values import as_number, composed

if TYPE_CHECKING:
    from lark import ParseTree

_KEYWORDS = {"true": True, "false": False, "null": None}
_TRAVERSALS = {"get_attr_expr_term", "index_expr_term", "attr_splat_expr_term", "full_splat_expr_term"}
_SPLATS = {"attr_splat", "full_splat"}
_DOTTED = {"get_attr", "short_index"}
_CLOSING = re.compile(r" *\}")
_HEREDOC_PART = re.compile(r"(?P<escape>\$\$\{|%%\{)|(?P<span>[$%]\{)|.*?(?:\n|(?=\$?\$\{|%?%\{))")


def parse_file(text: str, file: str, problems: list[Problem]) -> Body[Expression]:
    """Raises SpecError if the text cannot be parsed. Lesser faults are added to `problems`."""
    piece = _whole(text, Place(file, 1))
    [body] = _subtrees(piece.trees.read(piece.text, "start", piece.start))
    return piece.body(body, Body(Place(file), "", (), {}, []), problems)


def parse_value(text: str, place: Place) -> Expression:
    piece = _whole(text, place)
    [value] = _subtrees(piece.trees.read(piece.text, "lone_value", place))
    return piece.expression(value, 0)


def _whole(text: str, start: Place) -> _Piece:
    # A file means the same whichever editor saved it. Nomad too composes accents.
    text = check_length(text, start.file).removeprefix("\ufeff").replace("\r\n", "\n")
    return _Piece(composed(text) + "\n", start, TreeReader())


class _Piece(Struct, frozen=True):
    """A file or a heredoc: the text in which a tree's positions count, and the line that is its line 1."""

    text: str
    start: Place
    trees: TreeReader

    def place(self, tree: ParseTree) -> Place:
        return self.start.below(_token(tree).line - 1)

    def source(self, tree: ParseTree) -> str:
        return self.text[_token(tree).start_pos : _token(tree, -1).end_pos]

    def body(self, tree: ParseTree, body: Body[Expression], problems: list[Problem]) -> Body[Expression]:
        previous = None
        for item in _subtrees(tree):
            place, name = self.place(item), str(_token(item))
            if previous and _share_a_line(previous, item):
                problems.append(place.problem(f"{quoted(name)} must start a line", "move it to the next"))
            previous = item
            if item.data == "block":
                body.blocks.append(self._block(item, problems))
            elif name in body.attributes:
                cause = f"{quoted(name)} is already set on line {body.attributes[name].place.line}"
                problems.append(place.problem(cause, "remove one of them"))
            else:
                body.attributes[name] = Attribute(place, self._value(_subtrees(item)[1], problems))
        return body

    def _block(self, tree: ParseTree, problems: list[Problem]) -> Body[Expression]:
        place = self.place(tree)
        kind, *labels, content = _subtrees(tree)
        if tree.children[-3].line != _token(kind).line:  # type: ignore[union-attr]
            problems.append(place.problem("a block's { must be on its first line", "move it up"))
        if (items := _subtrees(content)) and not _is_laid_out(tree, items):
            cure = "put each on a line of its own, unless the whole block is { name = value }"
            problems.append(place.problem("this block's content shares a line with its { or }", cure))
        block = Body[Expression](place, str(_token(kind)), tuple(map(self._label, labels)), {}, [])
        return self.body(content, block, problems)

    def _label(self, tree: ParseTree) -> str:
        if tree.data != "string":
            return str(_token(tree))
        if any(_subtrees(part) for part in _subtrees(tree)):
            cure = "write it out, or for a job set id and name inside the block"
            raise self.place(tree).error("a block's label cannot hold ${ } or %{ }", cure)
        return "".join(str(self._part(part, 0)) for part in _subtrees(tree))

    def _value(self, tree: ParseTree, problems: list[Problem]) -> Expression:
        try:
            return self.expression(tree, 0)
        except SpecError as error:
            problems += error.problems
            return Refusal(self.place(tree), error)

    def expression(self, tree: ParseTree, depth: int) -> Expression:
        place, inner = self.place(tree), _subtrees(tree)
        if depth > MAX_DEPTH:
            raise too_deep(place)

        def each(trees: list[ParseTree]) -> list[Expression]:
            return [self.expression(item, depth + 1) for item in trees]

        match tree.data:
            case "expr_term":
                return self.expression(inner[0], depth + (len(tree.children) > 1))
            case "int_lit" | "float_lit":
                with blaming(place, "number"):
                    return Constant(place, as_number(self.source(tree)))
            case "literal_value":
                return Constant(place, _KEYWORDS[_token(tree)])
            case "identifier":
                return Reference(place, self.source(tree), (), self._as_text(_token(tree).start_pos, tree))
            case "string":
                return assemble([self._part(part, depth) for part in inner], place)
            case "heredoc_template":
                return self._heredoc(self.source(tree), place, depth)
            case "tuple":
                return ListOf(place, each(inner))
            case "object":
                for entry in _lacking_a_comma(tree):
                    raise self.place(entry).error("two entries run together", "put a comma between them")
                return MapOf(place, [self._entry(entry, depth + 1) for entry in inner])
            case "unary_op":
                return Operation(place, str(_token(tree)), each(inner))
            case "binary_op":
                operator, right = _subtrees(inner[1])
                return Operation(place, str(_token(operator)), each([inner[0], right]))
            case "conditional":
                return Conditional(place, *each(inner))
            case "function_call":
                listed = inner.pop() if inner[-1].data == "arguments" else None
                name = "::".join(map(self.source, inner))
                if not listed:
                    return Call(place, name, [])
                return Call(place, name, each(_subtrees(listed)), "..." in listed.children)
            case "for_tuple_expr" | "for_object_expr":
                *names, collection = _subtrees(inner.pop(0))
                conditions = _subtrees(inner.pop()) if inner[-1].data == "for_cond" else []
                looped, *key, item = each([collection, *inner])
                condition = each(conditions)[0] if conditions else None
                named, groups = tuple(map(self.source, names)), "..." in tree.children
                return For(place, named, looped, item, key[0] if key else None, condition, groups)
        return self._traversal(tree, depth)

    def _entry(self, tree: ParseTree, depth: int) -> tuple[Expression, Expression]:
        key, value = _subtrees(tree)
        if _token(key) is _token(key, -1) and _token(key)[0].isidentifier():
            name: Expression = Constant(self.place(key), self.source(key))
        else:
            name = self.expression(_subtrees(key)[0], depth)
        if isinstance(name, Reference) and _token(key) not in ("(", '"'):
            cure = "put it in quotes if it is a name, or in ( ) to use its value"
            raise name.place.error(f"the key {quoted(self.source(key))} is ambiguous", cure)
        return name, self.expression(value, depth)

    def _traversal(self, tree: ParseTree, depth: int) -> Expression:
        """A value and its .name, [key] and splat steps, which the grammar groups otherwise than HCL."""
        steps: list[ParseTree] = []
        while tree.data in _TRAVERSALS:
            tree, step = _subtrees(tree)
            steps[:0] = [step, *_subtrees(step)] if step.data in _SPLATS else [step]
            if depth + len(steps) > MAX_DEPTH:
                raise too_deep(self.place(tree))
            if len(tree.children) == 1:  # not in ( )
                [tree] = _subtrees(tree)
        start = _token(tree).start_pos if tree.data == "identifier" else None
        return self._follow(self.expression(tree, depth + len(steps)), steps, start, depth + len(steps))

    def _follow(self, value: Expression, steps: list[ParseTree], start: int | None, depth: int) -> Expression:
        """`start` is where the value's name is written, if it is one."""
        while steps:
            step, *steps = steps
            place = self.place(step)
            if step.data in _SPLATS:
                # [*] applies all later steps to each item, and .* only those that begin with a dot.
                own = list(takewhile(lambda s: s.data in _DOTTED, steps)) if _token(step) == ".*" else steps
                each_item = self._follow(Reference(place, SPLAT_ITEM, (), ""), own, None, depth)
                value, steps = Splat(place, value, each_item), steps[len(own) :]
                continue
            if step.data == "braces_index":
                key = self.expression(_subtrees(step)[0], depth)
            else:
                word = str(_token(step, -1))
                key = Constant(place, Decimal(word[:100]) if step.data == "short_index" else word)
            if isinstance(value, Reference) and isinstance(key, Constant) and start is not None:
                value = structs.replace(value, keys=(*value.keys, key.value), text=self._as_text(start, step))
            else:
                value = Index(place, value, key)
        return value

    def _as_text(self, start: int, last: ParseTree) -> str:
        """A name in ${ }. As in Nomad, one that was written so keeps the spaces around it."""
        end, left = _token(last, -1).end_pos, start
        while self.text[left - 1] == " ":
            left -= 1
        if not self.text.endswith("${", 0, left):
            return "${" + self.text[start:end] + "}"
        closing = _CLOSING.match(self.text, end)
        return "${" + self.text[left:end] + (closing[0] if closing else "}")

    def _part(self, tree: ParseTree, depth: int) -> Part:
        place, source = self.place(tree), self.source(tree)
        if not _subtrees(tree):
            return source[1:] if source in ("$${", "%%{") else unescape(source, place)
        [span] = _subtrees(tree)
        names, expression = _subtrees(span), None
        if names:
            expression = self.expression(names.pop(), depth + 1)
        keyword = "" if span.data == "interpolation" else span.data.split("_")[1]
        strips = span.children[1] == "~", span.children[-2] == "~"
        return Span(place, keyword, expression, tuple(map(self.source, names)), *strips)

    def _heredoc(self, source: str, place: Place, depth: int) -> Expression:
        text = source[source.index("\n") + 1 : source.rindex("\n") + 1]
        parts: list[Part] = []
        position, lines = 0, 1
        while found := _HEREDOC_PART.match(text, position):
            written = found[0]
            if found["span"]:
                piece = _Piece(text, place.below(lines), self.trees)
                span = self.trees.read(text, "heredoc_span", piece.start, position)
                written = piece.source(span)
                parts.append(piece._part(span, depth))
            else:
                parts.append(written[1:] if found["escape"] else written)
            position += len(written)
            lines += written.count("\n")
        return assemble(parts, place, dedent=source.startswith("<<-"))


def _share_a_line(before: ParseTree, after: ParseTree) -> bool:
    return bool(_token(before, -1).end_line == _token(after).line)


def _lacking_a_comma(entries: Any) -> list[ParseTree]:
    return [
        after
        for before, after in pairwise(entries.children)
        if getattr(before, "data", "") == getattr(after, "data", "") == "object_elem"
        and _share_a_line(before, after)
    ]


def _is_laid_out(block: Any, items: list[ParseTree]) -> bool:
    opening, _, closing = block.children[-3:]
    tight = _share_a_line(opening, items[0]), _share_a_line(items[-1], closing)
    return not any(tight) or (all(tight) and [item.data for item in items] == ["attribute"])


def _subtrees(tree: ParseTree) -> list[ParseTree]:
    return [c for c in tree.children if not isinstance(c, str) and c.data != "new_line_or_comment"]


def _token(tree: ParseTree, end: int = 0) -> Any:
    """The tree's first token, or with -1 its last. Any, as lark types a token's position as optional."""
    node: Any = tree
    while not isinstance(node, str):
        children = node.children[::-1] if end else node.children
        node = next(c for c in children if isinstance(c, str) or c.data != "new_line_or_comment")
    return node
