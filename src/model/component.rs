//! bailiff's own pods, as the chart labels them.

use super::Pod;

const NAME_KEY: &str = "app.kubernetes.io/name";
const COMPONENT_KEY: &str = "app.kubernetes.io/component";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Agent,
    Controller,
}

impl Component {
    fn label(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Controller => "controller",
        }
    }

    /// A label selector for the objects of any of `components`.
    pub fn selector(components: &[Self]) -> String {
        let labels: Vec<_> = components.iter().map(|it| it.label()).collect();
        format!("{NAME_KEY}=bailiff,{COMPONENT_KEY} in ({})", labels.join(","))
    }
}

impl Pod {
    /// Anyone can copy these labels.
    pub fn is_labelled_as(&self, component: Component) -> bool {
        let has = |key: &str, value: &str| self.labels.get(key).is_some_and(|is| is == value);
        has(NAME_KEY, "bailiff") && has(COMPONENT_KEY, component.label())
    }
}
