"""From a process to its matrix element: diagrams, colour, helicities, schedules and the engine."""
