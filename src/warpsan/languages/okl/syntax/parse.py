"""From preprocessed OKL to statements."""

from collections.abc import Sequence

from tree_sitter import Node

from warpsan.errors import BadInput
from warpsan.languages.okl.syntax import ast, loops
from warpsan.languages.okl.syntax.ast import BindingKind, Level
from warpsan.languages.okl.syntax.attributes import Attribute, Lifted
from warpsan.languages.okl.syntax.declarations import declare, define_type, require_only
from warpsan.languages.okl.syntax.expressions import Reader
from warpsan.languages.okl.syntax.preprocess import Preprocessed, error
from warpsan.markers import Strength
from warpsan.source.syntax.trees import Tree, field, layers
from warpsan.source.text import Grammar
from warpsan.source.types import cxx_type

_TYPES = ("struct_specifier", "union_specifier", "enum_specifier")
_BARRIERS = ('"warp"', '"local"', '"global"', '"localMemFence"', '"globalMemFence"')


def parse(source: Preprocessed) -> tuple[list[ast.Statement], list[str]]:
    """The statements, and the tags of the structures that they define."""
    lifted = Lifted(source)
    root = Tree(lifted.for_parser(), Grammar.C).root
    builder = _Builder(lifted)
    if root.has_error:
        raise builder.syntax_error(root)
    statements = builder.sequence(root.named_children, len(source.text))
    return statements, [tag for tag in builder.members if " " not in tag and tag not in builder.names]


class _Builder(Reader):
    def syntax_error(self, node: Node) -> BadInput:
        while faulty := [part for part in node.children if part.has_error or part.is_missing]:
            node = faulty[0]
        if node.is_missing:
            missing = "an expression or a name" if node.is_named else f"`{node.type}`"
            return self.error(node, f"expected {missing}")
        last = node.children[-1] if node.children else node
        if node.end_byte >= len(self.lifted.text.rstrip()) and node.start_point.row < last.start_point.row:
            return self.error(node, "what begins here is never closed")
        return self.error(node, f"syntax error at `{' '.join(self.spelling(node).split())[:40]}`")

    def sequence(self, nodes: Sequence[Node], end: int) -> list[ast.Statement]:
        statements = [statement for node in nodes for statement in self._statements(node)]
        for attribute in self.lifted.take(0, end):
            if attribute.name != "pragma":
                raise error(
                    attribute.frame, f"`@{attribute.name}` applies to nothing here; is a `;` missing?"
                )
        return statements

    def _body(self, node: Node) -> ast.Compound:
        span = ast.Span(node.start_byte, node.end_byte)
        with self.scope():
            if node.type != "compound_statement":
                return ast.Compound(self.sequence([node], node.end_byte), span, braced=False)
            leading = self.lifted.take(0, node.start_byte)
            if any(attribute.name == "atomic" for attribute in leading):
                return ast.Compound(self._converted_statement(node, leading), span, braced=False)
            require_only(leading, ["pragma"], "a block")
            return ast.Compound(self.sequence(node.named_children, node.end_byte), span)

    def _statements(self, node: Node) -> list[ast.Statement]:
        leading = self.lifted.take(0, node.start_byte)
        statements = self._converted_statement(node, [one for one in leading if one.name != "pragma"])
        for statement in statements[:1]:
            statement.pragmas = tuple(one.arguments[0] for one in leading if one.name == "pragma")
        for statement in statements:
            if statement is statements[0] or statement.span is ast.NOWHERE:
                start = min([node.start_byte, *(one.start for one in leading if one.name != "pragma")])
                statement.span = ast.Span(start, node.end_byte)
        return statements

    def _converted_statement(self, node: Node, attributes: list[Attribute]) -> list[ast.Statement]:
        frame, kind = self.frame(node), node.type
        names = {attribute.name for attribute in attributes}
        if kind == "function_definition" or (kind == "declaration" and _declares_function(node)):
            return [self._function(node, attributes)]
        if kind == "declaration":
            return [*declare(self, node, attributes, BindingKind.VARIABLE)]
        if kind == "type_definition":
            declare(self, node, attributes, BindingKind.TYPE)
            return [ast.Plain(frame, self.expression(node))]
        if kind == "for_statement":
            return [self._for(node, attributes)]
        if "barrier" in names and kind == "expression_statement" and not node.named_children:
            require_only(attributes, ["barrier"], "a barrier")
            return [self._barrier(attribute) for attribute in attributes]
        if "barrier" in names:
            raise error(attributes[0].frame, "`@barrier` must be followed by `;`")
        if "atomic" in names:
            require_only(attributes, ["atomic"], "this statement")
            return [self._atomic(node)]
        require_only(attributes, [], "this statement")
        return self._ordinary(node)

    def _ordinary(self, node: Node) -> list[ast.Statement]:
        frame = self.frame(node)
        match node.type:
            case "compound_statement":
                return [ast.Control(frame, "", ast.text(), self._body(node))]
            case "if_statement":
                condition = self._condition(node)
                body, other = self._body(field(node, "consequence")), node.child_by_field_name("alternative")
                otherwise = other and self._body(other.named_children[0])
                return [ast.Control(frame, "if", condition, body, otherwise)]
            case "while_statement" | "switch_statement":
                condition = self._condition(node)
                return [ast.Control(frame, node.children[0].type, condition, self._body(field(node, "body")))]
            case "do_statement":
                body = self._body(field(node, "body"))
                return [ast.Control(frame, "do", self._condition(node), body)]
            case "case_statement" | "labeled_statement":
                return self._labelled(node)
            case "linkage_specification":
                inside = field(node, "body")
                nodes = inside.named_children if inside.type == "declaration_list" else [inside]
                return self.sequence(nodes, node.end_byte)
            case kind if kind in _TYPES:
                define_type(self, node)
                return [ast.Plain(frame, ast.Expression("type_definition", [self.expression(node), ";"]))]
            case "expression_statement" if not node.named_children:
                return []
        if self.level is Level.FILE:
            raise self.error(node, "expected a function, a variable or a type")
        return [ast.Plain(frame, self.expression(node))]

    def _labelled(self, node: Node) -> list[ast.Statement]:
        colon = next(part for part in node.children if part.type == ":")
        value = node.child_by_field_name("value")
        label = ast.text("case ", self.expression(value)) if value else self.spelling(node.children[0])
        rest = [part for part in node.named_children if part.start_byte > colon.start_byte]
        statements = self.sequence(rest, node.end_byte)
        needs_statement = not statements or isinstance(statements[0], ast.Declaration | ast.BarrierSite)
        code = ast.Expression("label", [label, ": ;" if needs_statement else ":"])
        return [ast.Plain(self.frame(node), code), *statements]

    def _condition(self, node: Node) -> ast.Expression:
        return self.expression(field(node, "condition")).operands[0]

    def _function(self, node: Node, attributes: list[Attribute]) -> ast.OklFunction:
        nest = layers(field(node, "declarator"))
        heading = next((layer for layer in nest if layer.type == "function_declarator"), None)
        if heading is None or self.level is not Level.FILE:
            raise self.error(node, "syntax error: this is read as a function, which cannot stand here")
        listed, body = field(heading, "parameters"), node.child_by_field_name("body")
        attributes += self.lifted.take(node.start_byte, listed.start_byte)
        attributes += self.lifted.take(listed.end_byte, body.start_byte if body else node.end_byte)
        require_only(attributes, ["kernel"], "a function")
        name, frame = self.spelling(nest[-1]), self.frame(nest[-1])
        returns = " ".join(self.lifted.text[node.start_byte : heading.start_byte].split())
        if attributes and returns.removeprefix("extern ") != "void":
            raise self.error(node, f"the `@kernel` `{name}` must return void")
        symbol = ast.Binding(name, BindingKind.FUNCTION, Level.FILE, frame, points="*" in returns)
        symbol.base, symbol.rank = self.resolved(self.spelling(field(node, "type"))), returns.count("*")
        symbol = self.names.setdefault(name, symbol)
        with self.scope(Level.HOST if attributes else Level.THREAD):
            parameters = self._parameters(listed)
            for one in parameters if attributes else ():
                if one.symbol.reference and not one.symbol.rank:  # OCCA passes a kernel's scalars by value
                    one.symbol.reference, one.declarator = False, ast.named(one.symbol)
            self.by_reference[name] = {at for at, one in enumerate(parameters) if one.symbol.reference}
            prefix = ast.text(returns if returns.endswith("*") else f"{returns} ")
            compound = body and self._body(body)
        return ast.OklFunction(frame, symbol, prefix, parameters, compound, is_kernel=bool(attributes))

    def _parameters(self, listed: Node) -> list[ast.Declaration]:
        parameters = []
        for node in listed.named_children:
            if node.type != "parameter_declaration":
                raise self.error(node, f"the parameter `{self.spelling(node)}` needs a type and a name")
            end = node.next_sibling.start_byte if node.next_sibling else node.end_byte
            declared = declare(self, node, self.lifted.take(0, node.start_byte), BindingKind.PARAMETER, end)
            if not declared and self.spelling(node) != "void":
                nameless = ast.Binding("", BindingKind.PARAMETER, self.level, self.frame(node))
                declared = [ast.Declaration(nameless.frame, nameless, self.expression(node), ast.text())]
            parameters += declared
        return parameters

    def _for(self, node: Node, attributes: list[Attribute]) -> ast.Statement:
        frame, first = self.frame(node), node.child_by_field_name("initializer")
        closing = next(part for part in reversed(node.children) if part.type == ")")
        attributes += self.lifted.take(first.end_byte if first else node.start_byte, closing.start_byte)
        require_only(attributes, loops.OF_LOOPS, "a loop")
        marks = loops.Marks(self, attributes)
        with self.scope():
            declared: list[ast.Declaration] = []
            if first and first.type == "declaration":
                declared = declare(self, first, (), BindingKind.VARIABLE)
            condition, update = (
                (clause := node.child_by_field_name(name)) and self.expression(clause)
                for name in ("condition", "update")
            )
            for one in declared if marks.level else ():
                one.symbol.changed_at = None  # its own step does not count
            with self.scope(marks.level):
                body = self._body(field(node, "body"))
            if marks.level:
                loop = loops.header(frame, declared, condition, update, body)
                loop.span = ast.Span(node.start_byte, node.end_byte)
                return marks.applied(loop, condition or ast.text())
            start = _joined(declared) if declared else self.expression(first) if first else ast.text()
        rest = (ast.text("; ", clause) if clause else ";" for clause in (condition, update))
        symbols = tuple(one.symbol for one in declared)
        return ast.Control(frame, "for", ast.text(start, *rest), body, declared=symbols)

    def _barrier(self, attribute: Attribute) -> ast.BarrierSite:
        [argument] = attribute.arguments or ('"local"',)
        if argument not in _BARRIERS:
            raise error(attribute.frame, f'`@barrier` takes "warp", "local" or "global", and got {argument}')
        strength = Strength.WARP if argument == '"warp"' else Strength.BLOCK
        return ast.BarrierSite(attribute.frame, strength, fences_global=argument.startswith('"global'))

    def _atomic(self, node: Node) -> ast.AtomicStatement:
        while node.type == "compound_statement" and node.named_child_count == 1:
            node = node.named_children[0]
        is_expression = node.type == "expression_statement" and node.named_children
        update = self.expression(node.named_children[0]).bare if is_expression else ast.text()
        if update.operator not in ("++", "--", "+=", "-=", "&=", "|=", "^="):
            raise self.error(node, "`@atomic` takes one update by +=, -=, ++, --, &=, |= or ^=")
        target, sign = update.operands[0].bare, update.operator[0]
        scalar, lanes, _ = cxx_type(type_name := self.type_of(target))
        if not scalar or lanes > 1 or scalar.size < 4 or (scalar.is_real and sign in "&|^"):
            raise self.error(node, f"no GPU has an atomic `{update.operator}` for `{type_name or target}`")
        value = update.fields.get("right", ast.number(1))
        return ast.AtomicStatement(self.frame(node), target, sign, value, type_name, scalar)


def _declares_function(node: Node) -> bool:
    nest = layers(field(node, "declarator"))
    return len(nest) > 1 and nest[-2].type == "function_declarator"


def _joined(declared: Sequence[ast.Declaration]) -> ast.Expression:
    """The declaration that opens a `for`."""
    first = declared[0]
    parts: list[str | ast.Expression] = [ast.Expression("space", [], symbol=first.symbol), first.specifiers]
    for one in declared:
        parts += [" " if one is first else ", ", one.declarator]
        parts += [" = ", one.symbol.value] if one.symbol.value else []
    return ast.Expression("declaration", parts)
