"""Each method's own words, tables and figures. A `Method` names its record of them as `views`."""
