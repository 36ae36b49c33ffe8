"""From a Joint to conditionals, acceptance ratios, transforms and a Plan."""
