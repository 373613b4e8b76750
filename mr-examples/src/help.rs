//! Lists the subcommands under several headings, where clap has only one.

use std::fmt::Write;

/// A heading, and whether the subcommand of a name belongs under it.
pub type Section = (&'static str, fn(&str) -> bool);

pub fn with_sections(command: clap::Command, sections: &[Section]) -> clap::Command {
    let (header, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let width = command.get_subcommands().map(|it| it.get_name().len()).max().unwrap_or(0);
    let mut page = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (heading, holds) in sections {
        _ = writeln!(page, "\n{header}{heading}:{header:#}");
        for subcommand in command.get_subcommands().filter(|it| holds(it.get_name())) {
            let (name, about) = (subcommand.get_name(), subcommand.get_about());
            let about = about.unwrap_or_default().ansi();
            _ = writeln!(page, "  {literal}{name:width$}{literal:#}  {about}");
        }
    }
    _ = write!(page, "\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    command.help_template(page)
}
