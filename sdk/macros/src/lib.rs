//! The attribute of `witling-sdk`, which documents it.

use proc_macro::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Error, ItemFn, parse_macro_input};

/// Makes a documented function a tool, to be named in `export!`.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, function: TokenStream) -> TokenStream {
    let function = parse_macro_input!(function as ItemFn);
    let (visibility, signature) = (&function.vis, &function.sig);
    let (ident, name) = (&signature.ident, signature.ident.unraw().to_string());
    let docs = function
        .attrs
        .iter()
        .filter(|attr| attr.path().is_ident("doc"));
    let docs: Vec<_> = docs
        .filter_map(|attr| Some(&attr.meta.require_name_value().ok()?.value))
        .collect();

    let problem = match signature.inputs.len() {
        _ if !options.is_empty() => Some("`#[tool]` takes no options"),
        _ if docs.is_empty() => Some("a tool needs a doc comment, which is what the model reads"),
        _ if signature.asyncness.is_some() => Some("a tool cannot be async; its requests block"),
        2.. => Some("a tool takes one struct of arguments, or nothing"),
        _ => None,
    };
    if let Some(problem) = problem {
        let error = Error::new_spanned(signature, problem).to_compile_error();
        return quote!(#function #error).into();
    }
    let run = match signature.inputs.len() {
        0 => quote!(|_: ::witling_sdk::private::Nothing| #ident()),
        _ => quote!(#ident),
    };
    // A struct with braces and a function can share a name.
    quote! {
        #function

        #[doc(hidden)]
        #[allow(non_camel_case_types)]
        #visibility struct #ident {}

        impl #ident {
            #visibility fn entry() -> ::witling_sdk::private::Entry {
                ::witling_sdk::private::Entry::new(#name, &[#(#docs),*], #run)
            }
        }
    }
    .into()
}
