//! One tall picture from PNG strips of it. It goes row by row, so the whole is never in memory.

use std::cell::RefCell;
use std::io::{Cursor, Write};

use anyhow::{Context, ensure};
use bytes::Bytes;
use jpeg_encoder::{ImageBuffer, JpegColorType, rgb_to_ycbcr};
use png::{BitDepth, ColorType, DeflateCompression, Filter};

struct Rows<'a> {
    /// The next strip is the last.
    strips: Vec<png::Reader<Cursor<&'a [u8]>>>,
    width: u32,
    height: u32,
    has_alpha: bool,
    row: Vec<u8>,
}

impl<'a> Rows<'a> {
    fn of(strips: &'a [Bytes]) -> anyhow::Result<Self> {
        let strips = strips.iter().rev().map(|strip| png::Decoder::new(Cursor::new(&strip[..])).read_info());
        let strips = strips.collect::<Result<Vec<_>, _>>()?;
        let infos = || strips.iter().map(png::Reader::info);
        let (width, height) =
            (infos().next().context("no strip")?.width, infos().map(|info| info.height).sum());
        let is_plain = |info: &png::Info<'_>| {
            info.bit_depth == BitDepth::Eight && matches!(info.color_type, ColorType::Rgb | ColorType::Rgba)
        };
        ensure!(infos().all(|info| info.width == width && is_plain(info)), "the strips do not match");
        let has_alpha = infos().any(|info| info.color_type == ColorType::Rgba);
        Ok(Self { strips, width, height, has_alpha, row: Vec::new() })
    }

    fn channels(&self) -> usize {
        3 + usize::from(self.has_alpha)
    }

    fn advance(&mut self) -> anyhow::Result<()> {
        let length = self.width as usize * self.channels();
        self.row.clear();
        while self.row.is_empty() {
            match self.strips.last_mut().context("too few rows")?.next_row()? {
                Some(row) if row.data().len() == length => self.row.extend(row.data()),
                Some(row) => self
                    .row
                    .extend(row.data().chunks(3).flat_map(|pixel| [pixel[0], pixel[1], pixel[2], 255])),
                None => drop(self.strips.pop()),
            }
        }
        Ok(())
    }
}

/// As PNG, or as JPEG if that has a quality.
pub fn join(strips: &[Bytes], jpeg_quality: Option<u8>) -> anyhow::Result<Vec<u8>> {
    let (mut rows, mut file) = (Rows::of(strips)?, Vec::new());
    if let Some(quality) = jpeg_quality {
        let source = JpegSource(RefCell::new((rows, 0, Ok(()))));
        jpeg_encoder::Encoder::new(&mut file, quality).encode_image(&source)?;
        return source.0.into_inner().2.map(|()| file);
    }
    let mut encoder = png::Encoder::new(&mut file, rows.width, rows.height);
    encoder.set_color(if rows.has_alpha { ColorType::Rgba } else { ColorType::Rgb });
    // About the size and speed of what Chromium itself writes.
    encoder.set_deflate_compression(DeflateCompression::Level(2));
    encoder.set_filter(Filter::Up);
    let mut writer = encoder.write_header()?;
    let mut stream = writer.stream_writer_with_size(1 << 20)?;
    for _ in 0..rows.height {
        rows.advance()?;
        stream.write_all(&rows.row)?;
    }
    stream.finish()?;
    writer.finish()?;
    Ok(file)
}

/// The rows, how many have been read, and whether that went well. The encoder asks for them in order.
struct JpegSource<'a>(RefCell<(Rows<'a>, u32, anyhow::Result<()>)>);

impl ImageBuffer for &JpegSource<'_> {
    fn get_jpeg_color_type(&self) -> JpegColorType {
        JpegColorType::Ycbcr
    }

    fn width(&self) -> u16 {
        self.0.borrow().0.width as u16
    }

    fn height(&self) -> u16 {
        self.0.borrow().0.height as u16
    }

    fn fill_buffers(&self, y: u16, buffers: &mut [Vec<u8>; 4]) {
        let (rows, read, outcome) = &mut *self.0.borrow_mut();
        while *read <= y.into() && outcome.is_ok() {
            (*read, *outcome) = (*read + 1, rows.advance());
        }
        let channels = rows.channels();
        rows.row.resize(rows.width as usize * channels, 0);
        for pixel in rows.row.chunks(channels) {
            let (luma, blue, red) = rgb_to_ycbcr(pixel[0], pixel[1], pixel[2]);
            buffers.iter_mut().zip([luma, blue, red]).for_each(|(buffer, value)| buffer.push(value));
        }
    }
}
