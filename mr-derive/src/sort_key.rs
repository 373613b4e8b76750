//! Generates `SortKey`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Member;

use crate::attr::Encoding;
use crate::errors::Errors;
use crate::generics::{self, StoredForms};
use crate::model::{Field, Model};
use crate::order::{self, Order, SortField};
use crate::writable;

pub fn expand(model: &Model, errors: &mut Errors) -> TokenStream {
    writable::check(model, errors);
    let orders = order::orders(model, errors);
    let key = Key { model, krate: &model.krate, forms: StoredForms::new(model), orders };
    let (krate, lifetime, bounds) = (key.krate, generics::borrow_lifetime(), &key.forms.bounds);
    let (params, named) = (generics::impl_params(model), key.forms.named.type_of(model));
    let sorted = || key.orders.iter().flat_map(|order| &order.sorted).map(|it| it.field);
    let sorted = || sorted().filter(|field| field.attrs.encoding != Encoding::Serde);
    let sort_params = generics::params_in(model, sorted());
    let nested = sorted().map(|field| key.as_key(field));
    let has_unsorted = key.orders.iter().any(|order| !order.unsorted.is_empty());

    let width = if errors.is_empty() { key.width() } else { quote!(::core::option::Option::None) };
    let [encode_sorted, encode_unsorted, decode, hash, compare, describe, sorted_len] = [
        key.encode_sorted(),
        key.encode_unsorted(),
        key.decode(),
        key.partition_hash(),
        key.compare(),
        key.describe(),
        key.sorted_len(),
    ]
    .map(|body| errors.or_placeholder(body));
    // Assumed here, so that a missing `#[derive(Writable)]` is one error and not one for each method.
    let borrowed = key.forms.borrowed.type_of(model);
    let writable = quote!(#named: for<#lifetime> #krate::Writable<At<#lifetime> = #borrowed>);
    let (grouping, field_order) = (key.grouping(errors), key.field_order(errors));
    quote! {
        #[automatically_derived]
        impl<#params> #krate::SortKey for #named
        where #bounds #(#sort_params: #krate::SortKey,)* #writable
        {
            const HAS_UNSORTED: bool = #has_unsorted #(|| #nested::HAS_UNSORTED)*;
            const WIDTH: ::core::option::Option<usize> = #width;

            #[inline(always)]
            fn encode_sorted(__key: &Self::At<'_>, __out: &mut ::std::vec::Vec<u8>) -> #krate::Result<()> {
                #encode_sorted
            }

            #[inline(always)]
            fn encode_unsorted(__key: &Self::At<'_>, __out: &mut ::std::vec::Vec<u8>) -> #krate::Result<()> {
                #encode_unsorted
            }

            #[inline(always)]
            fn decode<#lifetime>(
                __input: &mut #krate::key::KeyReader<#lifetime>,
            ) -> #krate::Result<Self::At<#lifetime>> {
                #decode
            }

            #[inline]
            fn partition_hash(__key: &Self::At<'_>) -> i32 {
                #hash
            }

            #[inline]
            fn compare_unencoded(__key: &Self::At<'_>, __other: &Self::At<'_>) -> ::core::cmp::Ordering {
                #compare
            }

            fn describe(__key: &Self::At<'_>, __out: &mut ::std::string::String) {
                #describe
            }

            #[inline]
            fn sorted_len(__bytes: &[u8], __descending: bool) -> usize {
                #sorted_len
            }

            #grouping
            #field_order
        }
    }
}

/// Each method gives the body of the trait's method of the same name.
struct Key<'m> {
    model: &'m Model,
    krate: &'m TokenStream,
    forms: StoredForms<'m>,
    orders: Vec<Order<'m>>,
}

impl<'m> Key<'m> {
    fn ty(&self, field: &Field) -> TokenStream {
        self.forms.named.apply(&field.ty)
    }

    fn as_key(&self, field: &Field) -> TokenStream {
        let (krate, ty) = (self.krate, self.ty(field));
        quote!(<#ty as #krate::SortKey>)
    }

    /// The key that an enum's variants are told apart by. A struct has none.
    fn rank_type(&self) -> TokenStream {
        match self.orders.len() {
            _ if !self.model.is_enum => quote!(()),
            0..=256 => quote!(u8),
            _ => quote!(u32),
        }
    }

    fn rank_key(&self) -> TokenStream {
        let (krate, ty) = (self.krate, self.rank_type());
        quote!(<#ty as #krate::SortKey>)
    }

    /// A variant's place among the discriminants, which is how `#[derive(Ord)]` orders them.
    fn rank(&self, order: &Order) -> TokenStream {
        if !self.model.is_enum {
            return quote!(());
        }
        let rank = self.orders.iter().filter(|other| other.variant.tag < order.variant.tag).count();
        let rank = proc_macro2::Literal::usize_unsuffixed(rank);
        quote!(#rank)
    }

    fn match_on(&self, value: TokenStream, arm: impl Fn(&Order) -> TokenStream) -> TokenStream {
        self.model.match_on(value, |variant| {
            self.orders
                .iter()
                .filter(|order| order.variant.name == variant.name)
                .map(&arm)
                .collect()
        })
    }

    fn total_width(&self, fields: &[SortField]) -> TokenStream {
        let (krate, rank) = (self.krate, self.rank_key());
        let keys = fields.iter().map(|it| self.as_key(it.field));
        quote!(#krate::__private::total_width(&[#rank::WIDTH #(, #keys::WIDTH)*]))
    }

    fn width(&self) -> TokenStream {
        match &self.orders[..] {
            [only] => self.total_width(&only.sorted),
            _ if self.model.fields().next().is_none() => self.total_width(&[]),
            _ => quote!(::core::option::Option::None),
        }
    }

    fn encode_sorted(&self) -> TokenStream {
        let rank_key = self.rank_key();
        let encode = |&SortField { field, descending }: &SortField| {
            let (key, binding) = (self.as_key(field), field.binding());
            if descending {
                quote!(#key::encode_descending(#binding, __out)?;)
            } else {
                quote!(#key::encode_sorted(#binding, __out)?;)
            }
        };
        self.match_on(quote!(__key), |order| {
            let (rank, fields) = (self.rank(order), order.sorted.iter().map(encode));
            quote! {
                #rank_key::encode_sorted(&#rank, __out)?;
                #(#fields)*
                ::core::result::Result::Ok(())
            }
        })
    }

    fn encode_unsorted(&self) -> TokenStream {
        self.match_on(quote!(__key), |order| {
            let keys = order.sorted.iter().map(|it| self.as_key(it.field));
            let bindings = order.sorted.iter().map(|it| it.field.binding());
            let own = order
                .unsorted
                .iter()
                .map(|field| writable::write_field(self.model, &self.forms, field));
            quote! {
                #(#keys::encode_unsorted(#bindings, __out)?;)*
                #(#own)*
                ::core::result::Result::Ok(())
            }
        })
    }

    fn decode(&self) -> TokenStream {
        let values = self.orders.iter().map(|order| {
            let sorted = order.sorted.iter().map(|&SortField { field, descending }| {
                let (key, binding) = (self.as_key(field), field.binding());
                if descending {
                    quote!(let #binding = #key::decode_descending(__input)?;)
                } else {
                    quote!(let #binding = #key::decode(__input)?;)
                }
            });
            let unsorted = order.unsorted.iter().map(|field| {
                let read = writable::read_field(
                    self.model,
                    &self.forms,
                    field,
                    quote!(__input.unsorted()),
                );
                let binding = field.binding();
                quote!(let #binding = #read;)
            });
            let value = order.variant.with(Field::binding);
            quote!(#(#sorted)* #(#unsorted)* ::core::result::Result::Ok(#value))
        });
        if !self.model.is_enum {
            return values.collect();
        }
        let (rank_key, ranks) = (self.rank_key(), self.orders.iter().map(|order| self.rank(order)));
        writable::match_tag(
            self.model,
            quote!(#rank_key::decode(__input)?),
            quote!(#(#ranks => { #values })*),
        )
    }

    fn partition_hash(&self) -> TokenStream {
        let krate = self.krate;
        self.match_on(quote!(__key), |order| {
            let tag = order.variant.tag.unwrap_or(0) as i32;
            order.group().iter().fold(quote!(#tag), |hash, SortField { field, .. }| {
                let (ty, key, binding) = (self.ty(field), self.as_key(field), field.binding());
                let field_hash = match field.attrs.encoding {
                    Encoding::JavaUtf => quote!(<#ty as #krate::__private::JavaUtf>::utf_hash),
                    _ => quote!(#key::partition_hash),
                };
                quote!(#krate::key::combine_hashes(#hash, #field_hash(#binding)))
            })
        })
    }

    fn compare(&self) -> TokenStream {
        let arms = self.orders.iter().map(|order| {
            let steps = order.sorted.iter().map(|&SortField { field, descending }| {
                let (key, a, b) = (self.as_key(field), field.binding(), field.other_binding());
                let reverse = descending.then(|| quote!(.reverse()));
                quote!(.then_with(|| #key::compare_unencoded(#a, #b) #reverse))
            });
            let [a, b] =
                [Field::binding, Field::other_binding].map(|name| order.variant.with(name));
            quote!((#a, #b) => ::core::cmp::Ordering::Equal #(#steps)*,)
        });
        let by_rank = (self.orders.len() > 1).then(|| {
            let [a, b] = [quote!(__key), quote!(__other)]
                .map(|key| self.match_on(key, |order| self.rank(order)));
            let rank_key = self.rank_key();
            quote!(_ => #rank_key::compare_unencoded(&#a, &#b),)
        });
        quote!(match (__key, __other) { #(#arms)* #by_rank })
    }

    fn describe(&self) -> TokenStream {
        self.match_on(quote!(__key), |order| {
            let name = order.variant.name.to_string();
            let mut close = "";
            let fields = order.sorted.iter().enumerate().map(|(index, SortField { field, .. })| {
                let (open, label);
                (open, label, close) = match field.member {
                    Member::Named(_) => (" { ", format!("{}: ", field.name()), " }"),
                    Member::Unnamed(_) => ("(", String::new(), ")"),
                };
                let before = format!("{}{label}", if index == 0 { open } else { ", " });
                let (key, binding) = (self.as_key(field), field.binding());
                quote!(__out.push_str(#before); #key::describe(#binding, __out);)
            });
            let fields: TokenStream = fields.collect();
            quote!(__out.push_str(#name); #fields __out.push_str(#close);)
        })
    }

    /// Statements that move `__end` past `fields` in `__bytes`.
    fn skip(&self, fields: &[SortField]) -> TokenStream {
        let skip = |&SortField { field, descending }: &SortField| {
            let key = self.as_key(field);
            quote!(let __end = __end + #key::field_len(&__bytes[__end..], __descending != #descending);)
        };
        fields.iter().map(skip).collect()
    }

    fn sorted_len(&self) -> TokenStream {
        let (krate, rank_key) = (self.krate, self.rank_key());
        let ranks = self.orders.iter().map(|order| self.rank(order));
        let skips = self.orders.iter().map(|order| self.skip(&order.sorted));
        quote! {
            let __end = #rank_key::field_len(__bytes, __descending);
            let mut __input = #krate::key::KeyReader::new(__bytes, &[], &mut []);
            let __rank = if __descending { #rank_key::decode_descending(&mut __input) } else { #rank_key::decode(&mut __input) };
            match __rank {
                #(::core::result::Result::Ok(#ranks) => { #skips __end })*
                _ => __bytes.len(),
            }
        }
    }

    /// The method that tells a struct's order. An enum's stays unknown.
    fn field_order(&self, errors: &Errors) -> Option<TokenStream> {
        let order = self.orders.first().filter(|_| !self.model.is_enum && errors.is_empty())?;
        let fields = order.sorted.iter().map(|&SortField { field, descending }| {
            let (key, index) = (self.as_key(field), field.index);
            let reverse = descending.then(|| quote!(.reversed()));
            quote!((#index, #key::field_order() #reverse))
        });
        let krate = self.krate;
        Some(quote! {
            fn field_order() -> #krate::key::FieldOrder {
                #krate::key::FieldOrder::Fields(::std::vec![#(#fields),*])
            }
        })
    }

    /// The method whose default is wrong when the group is not all of the sort fields.
    fn grouping(&self, errors: &Errors) -> Option<TokenStream> {
        let order = self.orders.iter().find(|order| order.grouped < order.sorted.len())?;
        let (width, skip) = (self.total_width(order.group()), self.skip(order.group()));
        let group_len = errors.or_placeholder(quote! {
            if let ::core::option::Option::Some(__width) = const { #width } {
                return __width;
            }
            let (__end, __descending) = (0, false);
            #skip
            __end
        });
        Some(quote! {
            #[inline]
            fn group_len(__bytes: &[u8]) -> usize {
                #group_len
            }
        })
    }
}
