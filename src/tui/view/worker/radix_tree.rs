//! SGLang's radix tree: each node is a run of tokens that the prompts below it share.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::{count, plural};
use crate::kv::TreeNode;
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{ACTIVE, CACHED, SHARED};
use crate::tui::widget::rect::Cut;
use crate::tui::widget::{Canvas, bar};

pub fn draw(canvas: &mut Canvas, area: Rect, whole: &[TreeNode]) {
    let is_long = whole.len() + 2 > area.height.into();
    let tree = if is_long { &trunk(whole) } else { whole };
    let shown = tree.len().min(area.height.saturating_sub(2).into());
    let note = match whole.len() {
        all if shown < all => format!("{shown} of {all}"),
        all => plural(all as u64, "node"),
    };
    let inside = canvas.panel(area, "Radix tree", note);
    let deepest_selected = tree.iter().rposition(|node| node.selected).unwrap_or(0);
    let first = (deepest_selected + 1).saturating_sub(inside.height.into());
    canvas.scroll_thumb(Rect { x: area.x, width: area.width, ..inside }, first, shown, tree.len());
    let longest = tree.iter().map(|node| node.tokens).max().unwrap_or(1);
    let most_indent = usize::from(inside.width / 6);

    // For each depth above the node, whether a sibling is still to come there.
    let mut is_open: Vec<bool> = Vec::new();
    let mut rows = inside.rows();
    for (index, node) in tree.iter().enumerate() {
        is_open.resize(node.depth as usize, false);
        if index >= first {
            let Some(row) = rows.next() else { return };
            let nearest = &is_open[is_open.len().saturating_sub(most_indent)..];
            let stem: String = nearest.iter().map(|&open| if open { "│ " } else { "  " }).collect();
            draw_node(canvas, row, &stem, node, longest);
        }
        is_open.push(!node.last_sibling);
    }
}

/// The tree without its idle leaves.
fn trunk(tree: &[TreeNode]) -> Vec<TreeNode> {
    let mut kept: Vec<TreeNode> = Vec::new();
    // Walking backwards: for each depth, whether a later sibling was kept.
    let mut has_later = Vec::new();
    let mut depth_below = 0;
    for node in tree.iter().rev() {
        let is_leaf = std::mem::replace(&mut depth_below, node.depth) <= node.depth;
        if !is_leaf || node.depth == 0 || node.locks > 0 || node.selected {
            has_later.resize(node.depth as usize + 1, false);
            let last_sibling = !std::mem::replace(&mut has_later[node.depth as usize], true);
            kept.push(TreeNode { last_sibling, ..*node });
        }
    }
    kept.reverse();
    kept
}

fn draw_node(canvas: &mut Canvas, mut row: Rect, stem: &str, node: &TreeNode, longest: u32) {
    if node.selected {
        canvas.select(row);
        canvas.put(row.x - 1, row.y, '▸', Ink::Accent);
    }
    let swatch = [CACHED, ACTIVE, SHARED][node.locks.min(2) as usize];
    let locks = if node.locks > 0 { plural(node.locks, "lock") } else { "cached".into() };
    canvas.text_right(row.cut_right(9), locks.fg(swatch.1));
    let bar_area = row.cut_right(row.width.saturating_sub(14) * 2 / 3);
    bar::stacked(canvas, bar_area, &[(swatch, node.tokens.into())], longest.into());
    let branch = format!("{stem}{} ", if node.last_sibling { '╰' } else { '├' });
    canvas.text(row, vec![branch.fg(Ink::Dim), count(node.tokens).into(), " tok".fg(Ink::Dim)]);
}
