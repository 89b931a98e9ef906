package main

import (
	"bytes"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// api maps each name, as PACKAGE.Name or PACKAGE.Type.Member, to its type.
type api map[string]string

// exported returns the API of the public packages of the module in dir.
func exported(dir string) (api, error) {
	listing, err := goList(dir, "{{.Module.Path}} {{.Name}} {{len .GoFiles}} {{.ImportPath}}", "./...")
	if err != nil {
		return nil, err
	}
	var module string
	var public []string
	for _, row := range listing {
		if module = row[0]; row[1] != "main" && row[2] != "0" && !slices.Contains(strings.Split(row[3], "/"), "internal") {
			public = append(public, row[3])
		}
	}
	listing, err = goList(dir, "{{.ImportPath}} {{.Export}}", append([]string{"-export"}, public...)...)
	if err != nil {
		return nil, err
	}
	names := api{}
	for _, row := range listing {
		open := func(string) (io.ReadCloser, error) { return os.Open(strings.Join(row[1:], " ")) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(row[0])
		if err != nil {
			return nil, err
		}
		for _, name := range pkg.Scope().Names() {
			names.add(module, pkg.Name(), pkg.Scope().Lookup(name))
		}
	}
	return names, nil
}

func goList(dir, format string, args ...string) (rows [][]string, err error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", append([]string{"list", "-f", format}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list in %s: %w\n%s", dir, err, &stderr)
	}
	for line := range strings.Lines(string(out)) {
		rows = append(rows, strings.Fields(line))
	}
	return rows, nil
}

// add passes over the members that a type takes from another module, which vary with its version.
func (a api) add(module, parent string, object types.Object) {
	if !object.Exported() || !strings.HasPrefix(object.Pkg().Path(), module) {
		return
	}
	name, t := parent+"."+object.Name(), object.Type()
	if _, isType := object.(*types.TypeName); !isType {
		a[name] = describe(t)
		return
	}
	a[name] = "a type"
	switch under := t.Underlying().(type) {
	case *types.Struct:
		a.addFields(module, name, under)
	case *types.Signature:
		if !strings.HasSuffix(name, "Option") { // no caller writes an option's function
			a[name] = describe(under)
		}
	}
	if !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	for method := range types.NewMethodSet(t).Methods() {
		a.add(module, name, method.Obj())
	}
}

func (a api) addFields(module, parent string, s *types.Struct) {
	for field := range s.Fields() {
		if embedded, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			a.addFields(module, parent, embedded)
		}
		a.add(module, parent, field)
	}
}

// describe leaves out the names of packages and parameters, so that a type may move behind an alias.
func describe(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, func(*types.Package) string { return "" })
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var vars []*types.Var
	for v := range tuple.Variables() {
		vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
	}
	return types.NewTuple(vars...)
}
