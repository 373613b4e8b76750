//! The type being derived for. A struct is modelled as an enum of one variant with no tag.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Expr, Fields, Generics, Ident, Lit, Member, UnOp};

use crate::attr::{self, FieldAttrs, TypeAttrs};
use crate::errors::Errors;
use crate::substitution::Substitution;

pub struct Model {
    pub name: Ident,
    pub generics: Generics,
    pub attrs: TypeAttrs,
    /// The path to `mr_core`.
    pub krate: TokenStream,
    pub is_enum: bool,
    pub variants: Vec<Variant>,
}

pub struct Variant {
    pub name: Ident,
    /// `Name` or `Name::Variant`.
    path: TokenStream,
    /// The discriminant, for an enum.
    pub tag: Option<i64>,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub member: Member,
    /// As written, but with `Self` spelled out.
    pub ty: TokenStream,
    pub attrs: FieldAttrs,
    /// Its position in its struct or its variant.
    pub index: usize,
}

impl Model {
    pub fn from_syn(input: &DeriveInput, errors: &mut Errors) -> Self {
        let name = &input.ident;
        let attrs = TypeAttrs::parse(&input.attrs, errors);
        let arguments = input.generics.split_for_impl().1;
        let spell_self = Substitution::of_name("Self", quote!(#name #arguments));
        let mut variants = Vec::new();
        match &input.data {
            Data::Struct(data) => {
                let fields = fields(&data.fields, &spell_self, errors);
                variants.push(Variant {
                    name: name.clone(),
                    path: quote!(#name),
                    tag: None,
                    fields,
                });
            }
            Data::Enum(data) => {
                let mut tag = -1_i64;
                for syn::Variant { attrs, ident, fields: members, discriminant } in &data.variants {
                    attr::refuse_on_variant(attrs, errors);
                    tag = match discriminant {
                        Some((_, expr)) => literal_tag(expr).unwrap_or_else(|| {
                            errors.add(
                                expr,
                                "this number is stored: write it as a literal that fits `i64`",
                            );
                            0
                        }),
                        None => tag.wrapping_add(1),
                    };
                    let (path, fields) =
                        (quote!(#name::#ident), fields(members, &spell_self, errors));
                    variants.push(Variant { name: ident.clone(), path, tag: Some(tag), fields });
                }
                if variants.is_empty() {
                    errors.add(name, "an enum with no variants has no values: add a variant");
                }
            }
            Data::Union(data) => {
                errors.add(
                    data.union_token,
                    "a union does not say which field it holds: use an enum",
                );
            }
        }
        Model {
            name: name.clone(),
            generics: input.generics.clone(),
            krate: attrs.krate.as_ref().map_or(quote!(::mr_core), ToTokens::to_token_stream),
            attrs,
            is_enum: matches!(input.data, Data::Enum(_)),
            variants,
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.variants.iter().flat_map(|variant| &variant.fields)
    }

    /// A `match` on `value`, with each variant's fields bound to [`Field::binding`].
    pub fn match_on(
        &self,
        value: TokenStream,
        arm: impl Fn(&Variant) -> TokenStream,
    ) -> TokenStream {
        let patterns = self.variants.iter().map(|variant| variant.with(Field::binding));
        let arms = self.variants.iter().map(arm);
        quote!(match #value { #(#patterns => { #arms })* })
    }
}

impl Variant {
    /// `Path { field: .. }`, which is a pattern or an expression for every kind of variant.
    pub fn with<T: ToTokens>(&self, value: impl Fn(&Field) -> T) -> TokenStream {
        let path = &self.path;
        let members = self.fields.iter().map(|field| &field.member);
        let values = self.fields.iter().map(value);
        quote!(#path { #(#members: #values),* })
    }
}

impl Field {
    pub fn binding(&self) -> Ident {
        format_ident!("__field{}", self.index)
    }

    /// The binding in the second of two values.
    pub fn other_binding(&self) -> Ident {
        format_ident!("__other{}", self.index)
    }

    pub fn name(&self) -> String {
        member_name(&self.member)
    }
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

fn fields(fields: &Fields, spell_self: &Substitution, errors: &mut Errors) -> Vec<Field> {
    let field = |(index, (field, member)): (usize, (&syn::Field, Member))| Field {
        member,
        ty: spell_self.apply(&field.ty),
        attrs: FieldAttrs::parse(&field.attrs, errors),
        index,
    };
    fields.iter().zip(fields.members()).enumerate().map(field).collect()
}

fn literal_tag(expr: &Expr) -> Option<i64> {
    match expr {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse().ok(),
        Expr::Lit(syn::ExprLit { lit: Lit::Byte(byte), .. }) => Some(byte.value().into()),
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
            literal_tag(expr)?.checked_neg()
        }
        Expr::Group(group) => literal_tag(&group.expr),
        _ => None,
    }
}
