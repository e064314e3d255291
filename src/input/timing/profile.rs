//! A dynamo profile: a NumPy `.npz`, which is a zip of `.npy` arrays.

use std::io::{Read, Seek};

use zip::ZipArchive;

use crate::scenario::{MeasuredPass, MeasuredPasses};

pub fn parse(file: impl Read + Seek) -> Result<MeasuredPasses, String> {
    let mut zip = ZipArchive::new(file).map_err(|error| format!("not a whole .npz: {error}"))?;
    let prompts = axis(&mut zip, "prefill_isl")?;
    let kv_tokens = axis(&mut zip, "decode_active_kv_tokens")?;
    let contexts = axis(&mut zip, "decode_context_length")?;
    let prefill_ms = grid(&mut zip, "prefill_ttft_ms", &[prompts.len()])?;
    let decode_ms = grid(&mut zip, "decode_itl", &[kv_tokens.len(), contexts.len()])?;

    let pass = |((&tokens, &context), ms)| MeasuredPass { tokens, context, ms };
    let prefills = prompts.iter().map(|tokens| (tokens, &0.0));
    let decodes = kv_tokens.iter().flat_map(|tokens| contexts.iter().map(move |c| (tokens, c)));
    Ok(MeasuredPasses {
        prefill: prefills.zip(prefill_ms).map(pass).collect(),
        decode: decodes.zip(decode_ms).map(pass).collect(),
        is_profile: true,
    })
}

fn axis(zip: &mut ZipArchive<impl Read + Seek>, name: &str) -> Result<Vec<f64>, String> {
    let Array { shape, values } = Array::read(zip, name)?;
    if shape.len() != 1 || values.is_empty() || !values.is_sorted_by(|a, b| a < b) {
        return Err(format!("{name} must be a list of increasing numbers"));
    }
    Ok(values)
}

fn grid(
    zip: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    expected: &[usize],
) -> Result<Vec<f64>, String> {
    let Array { shape, values } = Array::read(zip, name)?;
    if shape != expected {
        return Err(format!("{name} has the shape {shape:?}, but its axes make {expected:?}"));
    }
    Ok(values)
}

struct Array {
    shape: Vec<usize>,
    /// Row by row.
    values: Vec<f64>,
}

impl Array {
    fn read(zip: &mut ZipArchive<impl Read + Seek>, name: &str) -> Result<Self, String> {
        let entry = zip.by_name(&format!("{name}.npy")).map_err(|_| format!("no array {name}"))?;
        let mut bytes = Vec::new();
        let read = entry.take(super::MAX_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| format!("{name}: {error}"))?;
        match Self::decode(&bytes) {
            Some(array) if array.values.iter().all(|value| value.abs() < 1e15) => Ok(array),
            Some(_) => Err(format!("{name} holds a value that is not finite")),
            None => Err(format!("{name} is not an array of 32- or 64-bit little-endian numbers")),
        }
    }

    /// The header is a Python literal: `{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3)}`.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let (length, rest) = match bytes.strip_prefix(b"\x93NUMPY")? {
            [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
            [_, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
            _ => return None,
        };
        let (header, data) = rest.split_at_checked(length as usize)?;
        let header = str::from_utf8(header).ok()?.replace(' ', "");
        let between = |start: &str, end: char| Some(header.split_once(start)?.1.split_once(end)?.0);
        let sizes = between("'shape':(", ')')?.split_terminator(',');
        let shape: Vec<usize> = sizes.map(|size| size.parse().ok()).collect::<Option<_>>()?;
        let mut values = match between("'descr':'", '\'')? {
            "<f8" => numbers(data, f64::from_le_bytes),
            "<f4" => numbers(data, |bytes| f32::from_le_bytes(bytes).into()),
            "<i8" => numbers(data, |bytes| i64::from_le_bytes(bytes) as f64),
            "<i4" => numbers(data, |bytes| i32::from_le_bytes(bytes).into()),
            _ => return None,
        };
        if shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size))? != values.len() {
            return None;
        }
        if let ([rows, columns], true) = (&shape[..], header.contains("'fortran_order':True")) {
            values =
                (0..values.len()).map(|at| values[at % columns * rows + at / columns]).collect();
        }
        Some(Self { shape, values })
    }
}

fn numbers<const WIDTH: usize>(data: &[u8], number: impl Fn([u8; WIDTH]) -> f64) -> Vec<f64> {
    data.as_chunks().0.iter().copied().map(number).collect()
}
