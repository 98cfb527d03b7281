//! Bytes as text.

use rdmalat_host::text::decode;

#[test]
fn a_character_survives_and_a_cut_one_is_marked_wherever_a_buffer_ends() {
    for length in (0..140).chain(8180..8200) {
        let text = "a".repeat(length) + "µ😀";
        let marked = format!("\u{feff}{text}");
        let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(decode(&utf16), text);
        let cut = &text.as_bytes()[..text.len() - 1];
        assert_eq!(decode(cut), text.replace('😀', "\u{fffd}"));
    }
}
