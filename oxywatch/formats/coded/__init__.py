"""What HL7 v2 and FHIR share: coded values, the map of codes, probes and stays."""
