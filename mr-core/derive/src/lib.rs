//! `#[derive(Writable)]`. Use it through `mr_core`, which exports it beside the trait.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{
    Data, DeriveInput, Error, Ident, Member, Result, Type, Visibility, ext::IdentExt, parse_macro_input,
    spanned::Spanned,
};

/// Makes a struct a key or value type, like a Hadoop `WritableComparable`. It generates the equivalents of `write`,
/// `readFields`, `compareTo` and `toString`.
///
/// The struct sorts lexicographically by its fields, in declaration order, and its text format is its tab-separated
/// fields. An `impl Display` does not change that format; `own_text` does.
///
/// | Attribute | On | Effect |
/// |---|---|---|
/// | `#[writable(descending)]` | a field | The field sorts in descending order. |
/// | `#[writable(borrowed = NameRef)]` | the struct | Declares `NameRef`, which has `&str` where the struct has `Text`. |
/// | `#[writable(own_text)]` | the struct | You implement `ToText` yourself, for `NameRef` too if there is one. |
///
/// Without `borrowed`, each `Text` field is a `String` that is allocated for every record. With it, a
/// mapper can write a `NameRef`, and reducers and partitioners receive one, so no text is copied.
#[proc_macro_derive(Writable, attributes(writable))]
pub fn derive_writable(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand_derive(&parse_macro_input!(input as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}

struct Field<'a> {
    member: Member,
    visibility: &'a Visibility,
    field_type: &'a Type,
    is_descending: bool,
    is_last: bool,
}

impl Field<'_> {
    /// The field's type as a `Writable`, spanned so that the compiler reports errors at the field.
    fn generate_writable_path(&self) -> TokenStream {
        let field_type = self.field_type;
        quote_spanned!(field_type.span()=> <#field_type as ::mr_core::Writable>)
    }

    /// The field's type as a `StructField`, which gives the clearer error if the type is not a `Writable`.
    fn generate_struct_field_path(&self) -> TokenStream {
        let field_type = self.field_type;
        quote_spanned!(field_type.span()=> <#field_type as ::mr_core::derived::StructField>)
    }

    fn generate_slot(&self) -> TokenStream {
        let is_last = self.is_last;
        if self.is_descending { quote!(slot.field(#is_last).reversed()) } else { quote!(slot.field(#is_last)) }
    }

    fn generate_schema(&self) -> TokenStream {
        let struct_field = self.generate_struct_field_path();
        let schema = quote!(#struct_field::SCHEMA);
        if self.is_descending { quote!(::mr_core::derived::Schema::Descending(&#schema)) } else { schema }
    }

    /// Generates the separator after the field, or `None` for the last field.
    fn generate_separator(&self) -> Option<TokenStream> {
        (!self.is_last).then(|| quote!(::mr_core::TextSink::next_field(out);))
    }

    fn name(&self) -> Option<String> {
        match &self.member {
            Member::Named(name) => Some(name.unraw().to_string()),
            Member::Unnamed(_) => None,
        }
    }
}

fn parse_fields(input: &DeriveInput) -> Result<Vec<Field<'_>>> {
    let reject_input = |message| Err(Error::new(input.ident.span(), message));
    let Data::Struct(data) = &input.data else {
        return reject_input("only a struct can derive `Writable`; for an enum, implement `Composite`");
    };
    if !input.generics.params.is_empty() {
        return reject_input("a struct that derives `Writable` cannot be generic or borrow; for text, use `String`");
    }
    if data.fields.is_empty() {
        return reject_input("a struct with no fields carries nothing; use `()` as the key or value");
    }
    let mut fields = Vec::new();
    for (index, (field, member)) in data.fields.iter().zip(data.fields.members()).enumerate() {
        let is_descending = is_descending(field)?;
        fields.push(Field {
            member,
            visibility: &field.vis,
            field_type: &field.ty,
            is_descending,
            is_last: index + 1 == data.fields.len(),
        });
    }
    Ok(fields)
}

fn filter_writable_attributes(attributes: &[syn::Attribute]) -> impl Iterator<Item = &syn::Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("writable"))
}

fn is_descending(field: &syn::Field) -> Result<bool> {
    let mut has_descending_attribute = false;
    for attribute in filter_writable_attributes(&field.attrs) {
        attribute.parse_nested_meta(|meta| {
            has_descending_attribute = meta.path.is_ident("descending");
            if has_descending_attribute { Ok(()) } else { Err(meta.error("expected `descending`")) }
        })?;
    }
    Ok(has_descending_attribute)
}

/// The options from the struct-level `#[writable(..)]` attributes.
#[derive(Default)]
struct StructOptions {
    has_custom_to_text: bool,
    borrowed_name: Option<Ident>,
}

fn parse_struct_options(input: &DeriveInput) -> Result<StructOptions> {
    let mut options = StructOptions::default();
    for attribute in filter_writable_attributes(&input.attrs) {
        attribute.parse_nested_meta(|meta| {
            if meta.path.is_ident("own_text") {
                options.has_custom_to_text = true;
            } else if meta.path.is_ident("borrowed") {
                options.borrowed_name = Some(meta.value()?.parse()?);
            } else {
                return Err(meta.error("expected `own_text` or `borrowed = NameRef`"));
            }
            Ok(())
        })?;
    }
    Ok(options)
}

/// Generates the borrowed struct, in which each field has its `Writable::Ref` type.
fn generate_borrowed_struct(
    input: &DeriveInput,
    fields: &[Field],
    borrowed_name: &Ident,
    has_custom_to_text: bool,
) -> TokenStream {
    let (name, visibility) = (&input.ident, &input.vis);
    let members: Vec<_> = fields.iter().map(|field| &field.member).collect();
    let types = fields.iter().map(|field| field.field_type);
    let writables = fields.iter().map(Field::generate_writable_path);
    let visibilities = fields.iter().map(|field| field.visibility);
    let slots = fields.iter().map(Field::generate_slot);
    let separators = fields.iter().map(Field::generate_separator);

    let body = match members[0] {
        Member::Named(_) => quote!({ #( #visibilities #members: #writables::Ref<'a>, )* }),
        Member::Unnamed(_) => quote!(( #( #visibilities #writables::Ref<'a>, )* );),
    };
    let to_text = (!has_custom_to_text).then(|| {
        quote! {
            impl ::mr_core::ToText for #borrowed_name<'_> {
                #[inline(always)]
                fn write_to(self, out: &mut impl ::mr_core::TextSink) {
                    #( ::mr_core::TextSink::write(out, ::mr_core::fields(self.#members)); #separators )*
                }
            }
        }
    });
    let doc = format!("A [`{name}`] that borrows its text.");
    let struct_fields = fields.iter().map(Field::generate_struct_field_path);
    quote! {
        // A field of a wrong type breaks every item below. The compiler checks types before function bodies, so this
        // check is in an array length, where its clear error is reported first.
        const _: [(); { #( let _ = #struct_fields::SCHEMA; )* 0 }] = [];

        #[doc = #doc]
        #[allow(missing_docs)]
        #visibility struct #borrowed_name<'a> #body

        #to_text

        unsafe impl ::mr_core::Encode<#name> for #borrowed_name<'_> {
            #[inline(always)]
            fn encode(self, out: &mut ::mr_core::derived::Buffer, slot: ::mr_core::derived::Slot) {
                #( ::mr_core::Encode::<#types>::encode(self.#members, out, #slots); )*
            }
        }
    }
}

fn expand_derive(input: &DeriveInput) -> Result<TokenStream> {
    let (name, fields) = (&input.ident, parse_fields(input)?);
    let members: Vec<_> = fields.iter().map(|field| &field.member).collect();
    let struct_fields: Vec<_> = fields.iter().map(Field::generate_struct_field_path).collect();
    let writables: Vec<_> = fields.iter().map(Field::generate_writable_path).collect();
    let slots: Vec<_> = fields.iter().map(Field::generate_slot).collect();
    let schemas = fields.iter().map(Field::generate_schema);
    let names = fields.iter().filter_map(Field::name);
    let separators = fields.iter().map(Field::generate_separator);
    let StructOptions { has_custom_to_text, borrowed_name } = parse_struct_options(input)?;

    let declaration = borrowed_name
        .as_ref()
        .map(|borrowed_name| generate_borrowed_struct(input, &fields, borrowed_name, has_custom_to_text));
    let (ref_type, decode, into_owned) = match borrowed_name {
        Some(borrowed_name) => (
            quote!(#borrowed_name<'a>),
            quote!(#borrowed_name { #( #members: unsafe { #writables::decode(bytes, #slots) }, )* }),
            quote!(Self { #( #members: #writables::into_owned(value.#members), )* }),
        ),
        None => (
            quote!(Self),
            quote!(Self { #( #members: unsafe { #struct_fields::decode_owned(bytes, #slots) }, )* }),
            quote!(value),
        ),
    };

    let to_text = (!has_custom_to_text).then(|| {
        quote! {
            impl ::mr_core::ToText for #name {
                #[inline(always)]
                fn write_to(self, out: &mut impl ::mr_core::TextSink) {
                    #( #struct_fields::print(self.#members, out); #separators )*
                }
            }

            // The `for<'any>` lets this compile for a struct that is not `Clone`.
            impl ::mr_core::ToText for &#name where for<'any> #name: ::core::clone::Clone {
                #[inline(always)]
                fn write_to(self, out: &mut impl ::mr_core::TextSink) {
                    ::mr_core::ToText::write_to(<#name as ::core::clone::Clone>::clone(self), out);
                }
            }
        }
    });

    // The impls are sound because each field is encoded, decoded and described in the same slot.
    Ok(quote! {
        #declaration
        #to_text

        impl ::mr_core::derived::NotText for #name {}

        unsafe impl ::mr_core::Encode<#name> for #name {
            #[inline(always)]
            fn encode(self, out: &mut ::mr_core::derived::Buffer, slot: ::mr_core::derived::Slot) {
                #( #struct_fields::encode(self.#members, out, #slots); )*
            }
        }

        unsafe impl ::mr_core::Encode<#name> for &#name where for<'any> #name: ::core::clone::Clone {
            #[inline(always)]
            fn encode(self, out: &mut ::mr_core::derived::Buffer, slot: ::mr_core::derived::Slot) {
                ::mr_core::Encode::<#name>::encode(<#name as ::core::clone::Clone>::clone(self), out, slot);
            }
        }

        unsafe impl ::mr_core::Writable for #name {
            type Ref<'a> = #ref_type;

            const SCHEMA: ::mr_core::derived::Schema =
                ::mr_core::derived::Schema::Struct { names: &[#(#names),*], fields: &[#(#schemas),*] };

            #[inline(always)]
            unsafe fn decode<'a>(bytes: &mut &'a [u8], slot: ::mr_core::derived::Slot) -> Self::Ref<'a> {
                #decode
            }

            #[inline(always)]
            fn into_owned(value: Self::Ref<'_>) -> Self {
                #into_owned
            }

            #[inline(always)]
            fn print(self, out: &mut impl ::mr_core::TextSink) {
                ::mr_core::ToText::write_to(self, out);
            }
        }
    })
}
