//! Generates `Row`, `ToFields`, and the traits of typed columns.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Member;

use crate::errors::Errors;
use crate::generics;
use crate::model::{Field, Model};
use crate::substitution::Substitution;

pub fn expand_row(model: &Model, errors: &mut Errors) -> TokenStream {
    check_columns(model, errors);
    generics::check_borrows(model.fields(), errors);
    let to_fields = expand_to_fields(model, errors);

    let (krate, lifetime) = (&model.krate, generics::borrow_lifetime());
    let forms = ["static", generics::BORROW].map(|name| Substitution::of_lifetimes(model, name));
    let [named, borrowed] = forms.each_ref().map(|form| form.type_of(model));
    let (params, bounds) = (generics::impl_params(model), forms[0].bounds(model, None));
    let types = model.generics.type_params().map(|param| &param.ident);
    let names = model.fields().map(column_name);
    let values = model.variants.iter().map(|variant| {
        variant.with(|field| {
            let ty = forms[1].apply(&field.ty);
            quote!(__fields.field::<#ty>()?)
        })
    });
    // A struct with a list in it is no row of text, but it still has typed columns.
    let fields = model.fields().map(|field| forms[1].apply(&field.ty));
    let typed = expand_typed(model, &forms, errors);
    let parse = errors.or_placeholder(quote!(::core::result::Result::Ok(#(#values)*)));
    quote! {
        #[automatically_derived]
        impl<#params> #krate::Row for #named
        where
            #bounds #(#types: 'static,)*
            #(for<#lifetime> #fields: #krate::row::FromField<#lifetime>,)*
        {
            type At<#lifetime> = #borrowed;
            const FIELDS: &'static [&'static str] = &[#(#names),*];

            #[inline(always)]
            fn parse<#lifetime>(
                __fields: &mut impl #krate::row::FieldSource<#lifetime>,
            ) -> #krate::Result<Self::At<#lifetime>> {
                #parse
            }
        }
        #to_fields
        #krate::__private::if_table! { #typed }
    }
}

/// Generates `FromRow`, `FromCell` and `ToCell`. Each holds only if it does for every field, and the
/// `for` in its bounds puts off that check until it is used.
fn expand_typed(model: &Model, forms: &[Substitution; 2], errors: &Errors) -> TokenStream {
    if !errors.is_empty() {
        return TokenStream::new();
    }
    let (krate, lifetime) = (&model.krate, generics::borrow_lifetime());
    let (table, result) = (quote!(#krate::table), quote!(#krate::Result));
    let [named, borrowed] = forms.each_ref().map(|form| form.type_of(model));
    let (params, declared) = (generics::impl_params(model), forms[0].bounds(model, None));
    let statics = model.generics.type_params().map(|param| &param.ident);
    let bounds = quote!(#declared #(#statics: 'static,)*);
    let types: Vec<_> = model.fields().map(|field| forms[1].apply(&field.ty)).collect();
    let any = Substitution::of_lifetimes(model, "__any");
    let any: Vec<_> = model.fields().map(|field| any.apply(&field.ty)).collect();
    let reads = quote!(#bounds #(for<'__any> #any: #table::FromCell<'__any>,)*);
    let names: Vec<_> = model.fields().map(column_name).collect();
    let members: Vec<_> = model.fields().map(|field| &field.member).collect();
    let indexes = 0..members.len();
    let columns = quote!([#(#krate::__private::column_of::<#types>(#names)),*]);
    let (ok, vec) = (quote!(::core::result::Result::Ok), quote!(::std::vec::Vec));
    let value = model.variants.iter().map(|variant| {
        variant.with(|field| {
            let name = column_name(field);
            quote!(#krate::__private::read_field(::core::iter::Iterator::next(&mut __cells), #name)?)
        })
    });
    let statics = model.fields().map(|field| forms[0].apply(&field.ty));
    quote! {
        #[automatically_derived]
        impl<#params> #table::FromRow for #named where #reads {
            type At<#lifetime> = #borrowed;

            fn match_fields(__matcher: &mut #table::Matcher<'_>) -> #result<()> {
                #(__matcher.field::<#statics>(#names)?;)*
                #ok(())
            }

            #[inline(always)]
            fn from_cells<#lifetime>(
                mut __cells: impl ::core::iter::Iterator<Item = #table::Cell<#lifetime>>,
            ) -> #result<Self::At<#lifetime>, #krate::BoxError> {
                #ok(#(#value)*)
            }
        }

        #[automatically_derived]
        impl<#lifetime, #params> #table::FromCell<#lifetime> for #borrowed where #reads {
            fn accepts(__ty: &#table::Type) -> ::core::primitive::bool {
                ::core::matches!(__ty, #table::Type::Struct(_))
            }

            fn select(
                __ty: &#table::Type,
                __matcher: &mut #table::Matcher<'_>,
            ) -> #result<::core::option::Option<#table::Type>> {
                __matcher.nested::<#named>(__ty)
            }

            #[inline]
            fn from_cell(__cell: #table::Cell<#lifetime>) -> #result<Self, #krate::BoxError> {
                <#named as #table::FromRow>::from_cells(#krate::__private::nested_cells(__cell)?)
            }
        }

        #[automatically_derived]
        impl<#lifetime, #params> #table::ToCell for #borrowed
        where #bounds #(for<'__any> #any: #table::ToCell,)*
        {
            fn column_type() -> #table::Type {
                #table::Type::Struct(::std::vec!#columns)
            }

            #[inline]
            fn write_cell(&self, __ty: &#table::Type, __out: &mut #vec<u8>) -> #result<()> {
                #(#krate::__private::write_nested(&self.#members, &__ty.children()[#indexes], __out)?;)*
                #ok(())
            }

            const HAS_FIELD_COLUMNS: ::core::primitive::bool = true;

            fn add_columns(_: &::core::primitive::str, __columns: &mut #vec<#table::Column>) {
                ::core::iter::Extend::extend(__columns, #columns);
            }

            #[inline(always)]
            fn push_cells(&self, __row: &mut #table::RowBuilder<'_, '_>) -> #result<()> {
                #(#table::ToCell::push_cell(&self.#members, __row)?;)*
                #ok(())
            }
        }
    }
}

pub fn expand_to_fields(model: &Model, errors: &mut Errors) -> TokenStream {
    let (krate, name) = (&model.krate, &model.name);
    if model.is_enum {
        errors.add(
            name,
            "a row has the same fields every time: use a struct, or implement `ToFields` by hand",
        );
    }
    let mut generics = model.generics.clone();
    for param in generics.type_params_mut() {
        param.bounds.push(syn::parse_quote!(#krate::ToFields));
    }
    let (params, arguments, bounds) = generics.split_for_impl();
    let printers: Vec<_> =
        model.fields().map(|Field { ty, .. }| quote!(<#ty as #krate::ToFields>)).collect();
    let members = model.fields().map(|field| &field.member);
    let write = errors.or_placeholder(quote! {
        #(#printers::write_fields(&self.#members, __out)?;)*
        ::core::result::Result::Ok(())
    });
    quote! {
        #[automatically_derived]
        impl #params #krate::ToFields for #name #arguments #bounds {
            const COUNT: ::core::option::Option<usize> = #krate::__private::total_width(&[#(#printers::COUNT),*]);

            #[inline(always)]
            fn write_fields(&self, __out: &mut impl #krate::row::FieldWriter) -> #krate::Result<()> {
                #write
            }
        }
    }
}

fn column_name(field: &Field) -> String {
    field.attrs.rename.as_ref().map_or_else(|| field.name(), syn::LitStr::value)
}

/// A header is matched by name in any letter case, so the names must exist and differ in more.
fn check_columns(model: &Model, errors: &mut Errors) {
    let ([variant], false) = (&model.variants[..], model.is_enum) else { return };
    if !matches!(variant.fields.first(), Some(Field { member: Member::Named(_), .. })) {
        let message = "a `Row` needs named fields to match a header: name them, or derive `ToFields` to only print";
        return errors.add(&model.name, message);
    }
    let mut seen = Vec::new();
    for field in &variant.fields {
        let name = column_name(field);
        let place = field
            .attrs
            .rename
            .as_ref()
            .map_or(field.member.to_token_stream(), ToTokens::to_token_stream);
        if name.is_empty() || name.trim() != name {
            errors.add(place, "a header's names are trimmed: write one that is not empty and has no space around it");
        } else if seen.contains(&name.to_lowercase()) {
            errors.add(place, format!("two columns are called `{name}`, in any letter case: give one `#[mr(rename = \"..\")]`"));
        }
        seen.push(name.to_lowercase());
    }
}
