//! The signature that `sign-file` appends to a module. It is described here, never verified.

use itertools::Itertools;

use crate::text::hex;

pub(crate) const MARKER: &[u8] = b"~Module signature appended~\n";
/// The size of `struct module_signature`, whose last four bytes give the signature's length.
const TRAILER: usize = 12;

const INTEGER: u8 = 0x02;
const SET: u8 = 0x31;
const SUBJECT_KEY_ID: u8 = 0x80;
/// The object identifier 2.5.4.3.
pub(crate) const COMMON_NAME: &[u8] = &[0x55, 0x04, 0x03];

/// Who signed a module, as far as the signature says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// The common name of the certificate's issuer: `signer` in modinfo.
    pub signer: Option<String>,
    /// The certificate's serial number or key id, in hexadecimal: `sig_key` in modinfo.
    pub key: Option<String>,
}

impl Signature {
    /// The signature at the end of a decompressed module.
    pub fn find(module: &[u8]) -> Option<Self> {
        let signed = module.strip_suffix(MARKER)?;
        Some(pkcs7(signed).and_then(describe).unwrap_or_default())
    }
}

fn pkcs7(signed: &[u8]) -> Option<&[u8]> {
    let (body, trailer) = signed.split_last_chunk::<TRAILER>()?;
    let length = u32::from_be_bytes(*trailer.last_chunk()?) as usize;
    body.get(body.len().checked_sub(length)?..)
}

/// Follows RFC 5652 down to the first signer's identifier.
fn describe(message: &[u8]) -> Option<Signature> {
    let (_, content_info) = elements(message).next()?;
    let (_, content) = elements(content_info).nth(1)?;
    let (_, signed_data) = elements(content).next()?;
    let (_, signers) = elements(signed_data).filter(|e| e.0 == SET).nth(1)?;
    let (_, signer) = elements(signers).next()?;
    let (tag, identifier) = elements(signer).nth(1)?;
    if tag == SUBJECT_KEY_ID {
        return Some(Signature {
            signer: None,
            key: Some(hex(identifier)),
        });
    }
    let (_, issuer) = elements(identifier).next()?;
    let serial = elements(identifier).find(|element| element.0 == INTEGER);
    Some(Signature {
        signer: elements(issuer).find_map(|(_, part)| common_name(part)),
        key: serial.map(|(_, number)| hex(number)),
    })
}

fn common_name(name_part: &[u8]) -> Option<String> {
    let (_, attribute) = elements(name_part).next()?;
    let ((_, kind), (_, value)) = elements(attribute).next_tuple()?;
    (kind == COMMON_NAME).then(|| String::from_utf8_lossy(value).into_owned())
}

/// The tags and contents of consecutive DER elements, up to the first malformed one.
fn elements(mut data: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[tag, first], rest) = data.split_first_chunk()?;
        let (length, rest) = match first {
            0..=0x7f => (usize::from(first), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first & 3))?;
                let length = digits.iter().fold(0, |sum, &d| (sum << 8) | usize::from(d));
                (length, rest)
            }
            _ => return None,
        };
        let (contents, rest) = rest.split_at_checked(length)?;
        data = rest;
        Some((tag, contents))
    })
}
