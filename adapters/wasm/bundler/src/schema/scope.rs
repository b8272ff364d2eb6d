//! What one file declares, imports and exports at its top level.

use std::collections::HashMap;

use oxc::allocator::Allocator;
use oxc::ast::ast::*;
use oxc::parser::Parser;
use oxc::span::{GetSpan, SourceType};
use oxc_jsdoc::JSDoc;

use super::docs;
use crate::scan::is_typescript;

pub struct File<'a> {
    pub name: String,
    pub program: &'a Program<'a>,
    /// One name can be an interface several times, and a type and a value at once.
    pub declared: HashMap<&'a str, Vec<Item<'a>>>,
    pub imported: HashMap<&'a str, Foreign<'a>>,
    /// In the order of the source.
    pub exported: Vec<(&'a str, Export<'a>)>,
    /// The specifiers of `export * from`.
    pub stars: Vec<&'a str>,
}

/// A declaration, and the offset that its JSDoc is attached to.
#[derive(Clone, Copy)]
pub struct Item<'a>(pub Node<'a>, pub u32);

#[derive(Clone, Copy)]
pub enum Node<'a> {
    Alias(&'a TSTypeAliasDeclaration<'a>),
    Interface(&'a TSInterfaceDeclaration<'a>),
    Enum(&'a TSEnumDeclaration<'a>),
    Typedef(&'a JSDoc<'a>),
    Function(&'a Function<'a>),
    Variable(Option<&'a TSType<'a>>, Option<&'a Expression<'a>>),
}

/// A specifier, and a name that it exports. With no name it is the whole module.
#[derive(Clone, Copy)]
pub struct Foreign<'a>(pub &'a str, pub Option<&'a str>);

#[derive(Clone, Copy)]
pub enum Export<'a> {
    Local(&'a str),
    Foreign(Foreign<'a>),
}

impl<'a> File<'a> {
    pub fn parse(allocator: &'a Allocator, name: &str, text: &str) -> Self {
        let language = if is_typescript(name) {
            SourceType::ts()
        } else {
            SourceType::mjs()
        };
        let parsed = Parser::new(allocator, allocator.alloc_str(text), language).parse();
        let mut file = File {
            name: name.into(),
            program: allocator.alloc(parsed.program),
            declared: HashMap::new(),
            imported: HashMap::new(),
            exported: Vec::new(),
            stars: Vec::new(),
        };
        for statement in &file.program.body {
            file.read(statement);
        }
        for (name, doc) in docs::typedefs(file.program) {
            file.add(name, Node::Typedef(doc), u32::MAX, true);
        }
        file
    }

    fn read(&mut self, statement: &'a Statement<'a>) {
        let start = statement.span().start;
        match statement {
            Statement::ImportDeclaration(import) => {
                for specifier in import.specifiers.iter().flatten() {
                    let name = match specifier {
                        ImportDeclarationSpecifier::ImportSpecifier(named) => {
                            Some(named.imported.name().as_str())
                        }
                        ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => Some("default"),
                        ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => None,
                    };
                    self.imported.insert(
                        specifier.local().name.as_str(),
                        Foreign(import.source.value.as_str(), name),
                    );
                }
            }
            Statement::ExportDeclaration(export) => self.declare(&export.declaration, start, true),
            Statement::ExportNamedDeclaration(export) => {
                for ExportSpecifier {
                    local, exported, ..
                } in &export.specifiers
                {
                    self.exported.push((
                        exported.name().as_str(),
                        Export::Local(local.name().as_str()),
                    ));
                }
            }
            Statement::ExportFromDeclaration(export) => {
                for ExportSpecifier {
                    local, exported, ..
                } in &export.specifiers
                {
                    let foreign =
                        Foreign(export.source.value.as_str(), Some(local.name().as_str()));
                    self.exported
                        .push((exported.name().as_str(), Export::Foreign(foreign)));
                }
            }
            Statement::ExportAllDeclaration(export) => {
                let specifier = export.source.value.as_str();
                match &export.exported {
                    Some(name) => self.exported.push((
                        name.name().as_str(),
                        Export::Foreign(Foreign(specifier, None)),
                    )),
                    None => self.stars.push(specifier),
                }
            }
            Statement::ExportDefaultDeclaration(export) => {
                let node = match &export.declaration {
                    ExportDefaultDeclarationKind::FunctionDeclaration(function) => {
                        Node::Function(function)
                    }
                    ExportDefaultDeclarationKind::TSInterfaceDeclaration(interface) => {
                        Node::Interface(interface)
                    }
                    other => Node::Variable(None, other.as_expression()),
                };
                self.add("default", node, start, true);
            }
            other => other
                .as_declaration()
                .into_iter()
                .for_each(|it| self.declare(it, start, false)),
        }
    }

    fn declare(&mut self, declaration: &'a Declaration<'a>, start: u32, is_exported: bool) {
        let mut add =
            |id: &BindingIdentifier<'a>, node| self.add(id.name.as_str(), node, start, is_exported);
        match declaration {
            Declaration::TSTypeAliasDeclaration(alias) => add(&alias.id, Node::Alias(alias)),
            Declaration::TSInterfaceDeclaration(interface) => {
                add(&interface.id, Node::Interface(interface))
            }
            Declaration::TSEnumDeclaration(enum_) => add(&enum_.id, Node::Enum(enum_)),
            Declaration::FunctionDeclaration(function) => function
                .id
                .iter()
                .for_each(|id| add(id, Node::Function(function))),
            Declaration::VariableDeclaration(variables) => {
                for variable in &variables.declarations {
                    if let BindingPattern::BindingIdentifier(id) = &variable.id {
                        let annotation = variable
                            .type_annotation
                            .as_ref()
                            .map(|it| &it.type_annotation);
                        add(id, Node::Variable(annotation, variable.init.as_ref()));
                    }
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, name: &'a str, node: Node<'a>, start: u32, is_exported: bool) {
        self.declared
            .entry(name)
            .or_default()
            .push(Item(node, start));
        if is_exported {
            self.exported.push((name, Export::Local(name)));
        }
    }
}
