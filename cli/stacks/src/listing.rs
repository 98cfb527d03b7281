//! A survey as text and as JSON.

use rdmalat_stack_survey::{CoreState, Survey};
use serde_json::{Value, json};

pub(crate) fn text(survey: &Survey) -> Vec<String> {
    let kernel = &survey.kernel;
    let mut lines = vec![
        format!("Kernel:   {}", kernel.describe()),
        format!("ib_core:  {}", describe_core(survey)),
    ];
    match &survey.verdict {
        Ok(choice) => lines.extend([
            format!("Live:     {}", survey.stacks[choice.index].name()),
            format!("Why:      {} ({})", choice.reason, choice.confidence.word()),
        ]),
        Err(no_fit) => lines.extend([
            format!("Problem:  {}", no_fit.cause),
            format!("Fix:      {}", no_fit.fix),
        ]),
    }

    if !survey.stacks.is_empty() {
        lines.extend([String::new(), "Development trees (* is live):".to_owned()]);
    }
    for stack in &survey.stacks {
        let mark = if survey.is_live(stack) { '*' } else { ' ' };
        let (family, tree) = (stack.family.name(), stack.tree.display());
        lines.push(format!("{mark} {family:<10} {tree}"));
        let mut detail = |text: String| lines.push(format!("{:13}{text}", ""));
        detail(survey.fit(stack).summary());
        if let Some(release) = stack.built_for.as_ref().filter(|r| **r != kernel.release) {
            detail(format!("made for kernel {release}"));
        }
        for link in &stack.aliases {
            detail(format!("also reached as {}", link.display()));
        }
    }

    if !survey.ignored.is_empty() {
        lines.extend([String::new(), "Not usable:".to_owned()]);
    }
    for ignored in &survey.ignored {
        lines.push(format!("  {}: {}", ignored.path.display(), ignored.reason));
    }
    if !survey.notes.is_empty() {
        lines.push(String::new());
    }
    lines.extend(survey.notes.iter().map(|note| format!("Note: {note}")));
    lines
}

fn describe_core(survey: &Survey) -> String {
    let file = survey.core.ib_core.as_ref();
    let file = file.map_or("".into(), |module| module.path.to_string_lossy());
    match survey.core.state {
        CoreState::Loaded => format!("{file} (loaded)"),
        CoreState::Installed => format!("{file} (what modprobe would load)"),
        CoreState::Superseded => format!("{file} (loaded, but no longer modprobe's choice)"),
        CoreState::Replaced => "loaded from a file that is gone".to_owned(),
        CoreState::BuiltIn => "built into the kernel".to_owned(),
        CoreState::Missing => "not installed".to_owned(),
    }
}

pub(crate) fn json(survey: &Survey) -> Value {
    let modules = survey.core.modules().map(|module| {
        json!({"name": module.name, "path": module.path.to_string_lossy(), "build_id": module.build_id})
    });
    let stacks = survey.stacks.iter().map(|stack| {
        json!({
            "family": stack.family,
            "tree": stack.tree.to_string_lossy(),
            "live": survey.is_live(stack),
            "built_for": stack.built_for,
            "aliases": stack.aliases,
            "fit": survey.fit(stack),
        })
    });
    let live = survey.verdict.as_ref().ok().map(|choice| {
        let stack = &survey.stacks[choice.index];
        json!({
            "family": stack.family,
            "tree": stack.tree.to_string_lossy(),
            "confidence": choice.confidence,
            "reason": choice.reason,
            "cflags": stack.cflags().ok(),
            "extra_symbols": stack.extra_symbols().ok().flatten(),
        })
    });
    let ignored = survey
        .ignored
        .iter()
        .map(|ignored| json!({"path": ignored.path.to_string_lossy(), "reason": ignored.reason}));
    json!({
        "kernel_release": survey.kernel.release,
        "running": survey.kernel.is_running,
        "core": {
            "state": survey.core.state,
            "vendor": survey.core.is_vendor,
            "modules": modules.collect::<Vec<_>>(),
        },
        "live": live,
        "problem": survey.verdict.as_ref().err(),
        "stacks": stacks.collect::<Vec<_>>(),
        "ignored": ignored.collect::<Vec<_>>(),
        "notes": survey.notes,
    })
}
