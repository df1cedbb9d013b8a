package script

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/ast"
)

const (
	// maxNesting bounds the depth of a syntax tree, which the compiler follows by recursion.
	maxNesting = 1000
	// maxConstructed is the most values in a table constructor. The compiler's code is wrong for more than 25,550.
	maxConstructed = 25_000
)

// operatorPrefix starts the string constant that stands for an operator until link replaces it. No script can spell it.
var operatorPrefix = rand.Text()

// closeMarker is a constant that is loaded after each loop. link turns that into the instruction that detaches closures
// from the loop's variables, which the compiler leaves out for a break in a nested block.
var closeMarker = rand.Text()

// rewriter turns the operations that allocate or change a table into calls of operators.go:
//
//	t[k] = v        set(t, k, v)
//	t[k], #t        get(t, k), length(t)
//	a .. b .. c     concat(a, b, c)
//	{a, k = v}      table("ik", {a, "k", v})
//	function() end  closure(function() end)
//
// It also avoids the forms that gopher-lua compiles wrongly. It panics with a syntaxError.
type rewriter struct{ depth int }

// at gives a new node the line of the code that it stands for.
func at[T ast.PositionHolder](origin ast.PositionHolder, node T) T {
	node.SetLine(origin.Line())
	return node
}

func text(origin ast.PositionHolder, s string) ast.Expr { return at(origin, &ast.StringExpr{Value: s}) }

// operator returns a call that takes one value from each argument, and has one result.
func operator(origin ast.PositionHolder, name string, args ...ast.Expr) ast.Expr {
	single(args[len(args)-1])
	return at(origin, &ast.FuncCallExpr{Func: text(origin, operatorPrefix+name), Args: args, AdjustRet: true})
}

// single makes an expression give one value, as parentheses do.
func single(e ast.Expr) {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
}

func (r *rewriter) enter(node ast.PositionHolder) {
	if r.depth++; r.depth > maxNesting {
		panic(syntaxError{node.Line(), "chunk has too many syntax levels"})
	}
}

func (r *rewriter) leave() { r.depth-- }

func (r *rewriter) block(stmts []ast.Stmt) (rewritten []ast.Stmt) {
	for _, s := range stmts {
		// Only "local function f" has a last line. Unlike "local f = function", it lets the function call itself.
		if local, ok := s.(*ast.LocalAssignStmt); ok && local.LastLine() != 0 {
			rewritten = append(rewritten, at(s, &ast.LocalAssignStmt{Names: local.Names}))
			s = at(s, &ast.AssignStmt{Lhs: []ast.Expr{at(s, &ast.IdentExpr{Value: local.Names[0]})}, Rhs: local.Exprs})
		}
		switch rewritten = append(rewritten, r.statement(s)); s.(type) {
		case *ast.WhileStmt, *ast.RepeatStmt, *ast.NumberForStmt, *ast.GenericForStmt:
			var h hidden
			h.declare(s, 1, text(s, closeMarker))
			rewritten = append(rewritten, at(s, &ast.DoBlockStmt{Stmts: h.stmts}))
		}
	}
	return rewritten
}

func (r *rewriter) statement(s ast.Stmt) ast.Stmt {
	r.enter(s)
	defer r.leave()
	switch s := s.(type) {
	case *ast.AssignStmt:
		return r.assignment(s, s.Lhs, s.Rhs)
	case *ast.FuncDefStmt:
		target := s.Name.Func
		if target == nil {
			target = at(s, &ast.AttrGetExpr{Object: s.Name.Receiver, Key: text(s, s.Name.Method)})
			s.Func.ParList.Names = append([]string{"self"}, s.Func.ParList.Names...)
		}
		return r.assignment(s, []ast.Expr{target}, []ast.Expr{s.Func})
	case *ast.LocalAssignStmt:
		r.list(s.Exprs)
	case *ast.FuncCallStmt:
		s.Expr = r.expr(s.Expr)
	case *ast.ReturnStmt:
		r.list(s.Exprs)
	case *ast.DoBlockStmt:
		s.Stmts = r.block(s.Stmts)
	case *ast.WhileStmt:
		s.Condition, s.Stmts = r.expr(s.Condition), r.block(s.Stmts)
	case *ast.RepeatStmt:
		s.Condition, s.Stmts = r.expr(s.Condition), r.block(s.Stmts)
	case *ast.IfStmt:
		s.Condition, s.Then, s.Else = r.expr(s.Condition), r.block(s.Then), r.block(s.Else)
	case *ast.NumberForStmt:
		s.Init, s.Limit, s.Step, s.Stmts = r.loopBound(s.Init), r.loopBound(s.Limit), r.loopBound(s.Step), r.block(s.Stmts)
	case *ast.GenericForStmt:
		// The compiler does not pad the list to three values.
		var h hidden
		s.Exprs, s.Stmts = h.declare(s, 3, r.list(s.Exprs)...), r.block(s.Stmts)
		return at(s, &ast.DoBlockStmt{Stmts: append(h.stmts, s)})
	case *ast.GotoStmt, *ast.LabelStmt:
		panic(syntaxError{s.Line(), "Lua 5.1 has no goto"})
	}
	return s
}

// loopBound lets a bound of a numeric for be a string, as ARGV's are.
func (r *rewriter) loopBound(e ast.Expr) ast.Expr {
	if e == nil {
		return nil
	}
	return operator(e, "number", r.expr(e))
}

// hidden is a block with local variables that a script cannot name.
type hidden struct {
	stmts []ast.Stmt
	count int
}

// declare adds n variables with those values, and returns them.
func (h *hidden) declare(origin ast.Stmt, n int, values ...ast.Expr) (variables []ast.Expr) {
	local := at(origin, &ast.LocalAssignStmt{Exprs: values})
	for range n {
		h.count++
		name := "(" + strconv.Itoa(h.count) + ")"
		local.Names, variables = append(local.Names, name), append(variables, at(origin, &ast.IdentExpr{Value: name}))
	}
	h.stmts = append(h.stmts, local)
	return variables
}

// assignment evaluates everything before it assigns anything. The compiler would write each value straight to its
// variable, which breaks "a, b = b, a".
func (r *rewriter) assignment(origin ast.Stmt, targets, values []ast.Expr) ast.Stmt {
	set := func(field *ast.AttrGetExpr, value ast.Expr) ast.Stmt {
		return at(origin, &ast.FuncCallStmt{Expr: operator(origin, "set", field.Object, field.Key, value)})
	}
	r.list(values)
	var h hidden
	for _, target := range targets {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			if field.Object, field.Key = r.expr(field.Object), r.expr(field.Key); len(targets) == 1 && len(values) == 1 {
				return set(field, values[0])
			}
			parts := h.declare(origin, 2, field.Object, field.Key)
			field.Object, field.Key = parts[0], parts[1]
		}
	}
	values = h.declare(origin, len(targets), values...)
	for i := len(targets) - 1; i >= 0; i-- {
		switch target := targets[i].(type) {
		case *ast.AttrGetExpr:
			h.stmts = append(h.stmts, set(target, values[i]))
		default:
			h.stmts = append(h.stmts, at(origin, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{values[i]}}))
		}
	}
	return at(origin, &ast.DoBlockStmt{Stmts: h.stmts})
}

// list rewrites expressions in place.
func (r *rewriter) list(list []ast.Expr) []ast.Expr {
	for i, e := range list {
		list[i] = r.expr(e)
	}
	return list
}

func (r *rewriter) expr(e ast.Expr) ast.Expr {
	if e == nil {
		return nil
	}
	r.enter(e)
	defer r.leave()
	switch e := e.(type) {
	case *ast.NumberExpr:
		if digits := strings.TrimLeft(e.Value, "0"); digits != "" && isDigit(digits[0]) {
			e.Value = digits // the compiler would read them as octal
		}
	case *ast.AttrGetExpr:
		e.Object, e.Key = r.expr(e.Object), r.expr(e.Key)
		if _, named := e.Key.(*ast.StringExpr); !named {
			return operator(e, "get", e.Object, e.Key)
		}
	case *ast.UnaryLenOpExpr:
		return operator(e, "length", r.expr(e.Expr))
	case *ast.StringConcatOpExpr:
		parts, rest := []ast.Expr{e.Lhs}, e.Rhs
		for next, ok := rest.(*ast.StringConcatOpExpr); ok; next, ok = rest.(*ast.StringConcatOpExpr) {
			parts, rest = append(parts, next.Lhs), next.Rhs
		}
		return operator(e, "concat", r.list(append(parts, rest))...)
	case *ast.TableExpr:
		return r.constructor(e)
	case *ast.FunctionExpr:
		e.Stmts = r.block(e.Stmts)
		return operator(e, "closure", e)
	case *ast.FuncCallExpr:
		e.Func, e.Receiver, e.Args = r.expr(e.Func), r.expr(e.Receiver), r.list(e.Args)
	case *ast.LogicalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.RelationalOpExpr:
		e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs)
	case *ast.ArithmeticOpExpr:
		if e.Lhs, e.Rhs = r.expr(e.Lhs), r.expr(e.Rhs); e.Operator == "%" {
			return operator(e, "modulo", e.Lhs, e.Rhs) // gopher-lua makes -0 of -4 % 2
		}
	case *ast.UnaryMinusOpExpr:
		e.Expr = r.expr(e.Expr)
	case *ast.UnaryNotOpExpr:
		e.Expr = r.expr(e.Expr)
	}
	return e
}

// A constructor's layout has a letter for each field. Any values beyond the layout are items.
const (
	layoutItem    = 'i' // one value
	layoutKeyed   = 'k' // a key and a value
	layoutPadding = '-' // a value to skip
)

// constructor passes a table's keys and values to an operator as one plain list.
func (r *rewriter) constructor(e *ast.TableExpr) ast.Expr {
	var layout []byte
	list := at(e, &ast.TableExpr{})
	add := func(value ast.Expr) { list.Fields = append(list.Fields, &ast.Field{Value: value}) }
	for i, field := range e.Fields {
		switch value := r.expr(field.Value); {
		case field.Key != nil:
			layout = append(layout, layoutKeyed)
			single(value)
			add(r.expr(field.Key))
			add(value)
		case i < len(e.Fields)-1:
			layout = append(layout, layoutItem)
			add(value)
		default:
			// The compiler misplaces the results of a final call that follows a full batch of values.
			if n := len(list.Fields); n > 0 && n%lua.FieldsPerFlush == 0 {
				layout = append(layout, layoutPadding)
				add(text(e, ""))
			}
			add(value)
		}
	}
	if len(list.Fields) > maxConstructed {
		panic(syntaxError{e.Line(), fmt.Sprintf("a table constructor may have %d keys and values", maxConstructed)})
	}
	return operator(e, "table", text(e, string(layout)), list)
}
